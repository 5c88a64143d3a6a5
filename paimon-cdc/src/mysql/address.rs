//! Where the server is and how to log in, from the places that the `mysql` client looks in.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::FutureExt;
use mysql_async::prelude::Queryable;
use mysql_async::{ClientIdentity, Conn, DriverError, Error, OptsBuilder, SslOpts};
use percent_encoding::percent_decode_str;
use url::Url;

use super::errors::{Explained, timely};

const KEYS: [&str; 10] = [
    "user",
    "password",
    "port",
    "socket",
    "ssl-mode",
    "ssl-ca",
    "ssl-cert",
    "ssl-key",
    "enable-cleartext-plugin",
    "defaults-extra-file",
];
/// The timeouts let a connection wait for slow storage, and keep it from queueing behind DDL.
const SESSION: &str = "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', autocommit = 1, \
    sql_quote_show_create = 1, sql_select_limit = 18446744073709551615, lock_wait_timeout = 5, \
    net_write_timeout = 86400, wait_timeout = 86400";

type Settings = BTreeMap<String, String>;

pub(super) struct Address {
    /// `None` stands for every database.
    pub database: Option<String>,
    /// The host and the port, for messages.
    place: String,
    options: OptsBuilder,
    may_be_plain: bool,
}

impl Address {
    pub(super) fn new(url: &str, conf: &Settings) -> Result<Self> {
        let url = Url::parse(url).map_err(|error| {
            anyhow!("the address is not like mysql://user@host:3306/database: {error}")
        })?;
        let decoded = |text: &str| {
            let text = percent_decode_str(text).decode_utf8();
            text.map(String::from).context("the address has escapes that are not UTF-8")
        };
        let mut given = Settings::new();
        let parameters = url.query_pairs().map(|(key, value)| (key.into(), value.into()));
        for (key, value) in parameters.chain(conf.clone()) {
            let name = key.replace('_', "-").replace("username", "user");
            ensure!(
                KEYS.contains(&&*name),
                "MySQL has no setting `{key}`: use {}",
                KEYS.join(", ")
            );
            given.insert(name, value);
        }
        if !url.username().is_empty() {
            given.insert("user".into(), decoded(url.username())?);
        }
        given.extend(url.password().map(decoded).transpose()?.map(|it| ("password".into(), it)));
        given.extend(url.port().map(|port| ("port".into(), port.to_string())));
        let mut settings = defaults(given.get("defaults-extra-file"))?;
        // A socket in an option file is the local server's, whatever the address says.
        settings.remove("socket");
        settings.extend(given);

        let host = url.host_str().unwrap_or("localhost").trim_matches(['[', ']']);
        let port = settings.get("port").map_or(Ok(3306), |port| port.parse());
        let port = port.context("MySQL's `port` is not a number up to 65535")?;
        let socket = settings.get("socket");
        let (tls, may_be_plain) = tls(&settings)?;
        let cleartext = settings.get("enable-cleartext-plugin").map(|it| it.to_lowercase());
        let options = OptsBuilder::default()
            .ip_or_hostname(host)
            .tcp_port(port)
            .socket(socket)
            .prefer_socket(false)
            .user(settings.get("user"))
            .pass(settings.get("password"))
            .ssl_opts(tls.filter(|_| socket.is_none()))
            .enable_cleartext_plugin(matches!(cleartext.as_deref(), Some("" | "1" | "on" | "true")))
            .tcp_keepalive(Some(Duration::from_secs(30)))
            // An update's event holds the row twice, so it may exceed the server's own limit.
            .max_allowed_packet(Some(1 << 30))
            .wait_timeout(Some(86_400));
        let database = Some(decoded(url.path().trim_matches('/'))?).filter(|it| !it.is_empty());
        let place = socket.cloned().unwrap_or_else(|| format!("{host}:{port}"));
        Ok(Self { database, place, options, may_be_plain })
    }

    pub(super) async fn connect(&self) -> Result<Conn> {
        let login = async {
            let mut connection = match Conn::new(self.options.clone()).await {
                Err(Error::Driver(DriverError::NoClientSslFlagFromServer)) if self.may_be_plain => {
                    Conn::new(self.options.clone().ssl_opts(None)).await?
                }
                other => other?,
            };
            connection.query_drop(SESSION).await?;
            Ok(connection)
        };
        // The client panics at the plugins that it was built without.
        let login = AssertUnwindSafe(login).catch_unwind();
        let connection = timely(login).await.and_then(|login| {
            let unknown = "give this user a caching_sha2_password or mysql_native_password login";
            login.map_err(|_| anyhow!(unknown))?.explained()
        });
        connection.with_context(|| format!("cannot connect to {}", self.place))
    }
}

/// Also says whether a server without TLS will do.
fn tls(settings: &Settings) -> Result<(Option<SslOpts>, bool)> {
    let file = |key: &str| {
        let read = |path| fs::read(path).with_context(|| format!("cannot read the {key} {path}"));
        settings.get(key).map(read).transpose()
    };
    let implied = if settings.contains_key("ssl-ca") { "VERIFY_CA" } else { "PREFERRED" };
    let mode = settings.get("ssl-mode").map_or(implied.into(), |mode| mode.to_uppercase());
    let options = match &*mode {
        "DISABLED" => return Ok((None, true)),
        "PREFERRED" | "REQUIRED" => SslOpts::default().with_danger_accept_invalid_certs(true),
        "VERIFY_CA" => {
            ensure!(settings.contains_key("ssl-ca"), "ssl-mode=VERIFY_CA needs ssl-ca");
            // The client forgives an error that holds this word. Of rustls' errors, only that
            // of a wrong name does, because it quotes the name that was expected.
            SslOpts::default()
                .with_danger_skip_domain_validation(true)
                .with_danger_tls_hostname_override(Some("NotValidForName"))
        }
        "VERIFY_IDENTITY" => SslOpts::default(),
        _ => bail!(
            "ssl-mode is DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY, not `{mode}`"
        ),
    };
    let options = match file("ssl-ca")? {
        Some(roots) => {
            options.with_disable_built_in_roots(true).with_root_certs(vec![roots.into()])
        }
        None => options,
    };
    let identity = match (file("ssl-cert")?, file("ssl-key")?) {
        (Some(chain), Some(key)) => Some(ClientIdentity::new(chain.into(), key.into())),
        (None, None) => None,
        _ => bail!("give both ssl-cert and ssl-key, or neither"),
    };
    Ok((Some(options.with_client_identity(identity)), mode == "PREFERRED"))
}

/// The environment, and then the option files, of which a later one wins.
fn defaults(extra_file: Option<&String>) -> Result<Settings> {
    let variables = [("user", "USER"), ("password", "MYSQL_PWD"), ("port", "MYSQL_TCP_PORT")];
    let variables = variables.map(|(key, name)| Some((key.into(), std::env::var(name).ok()?)));
    let mut settings = variables.into_iter().flatten().collect();
    if let Some(path) = extra_file {
        fs::metadata(path).with_context(|| format!("cannot read {path}"))?;
    }
    let files = ["/etc/my.cnf", "/etc/mysql/my.cnf"].map(PathBuf::from).into_iter();
    let own = std::env::home_dir().map(|home| home.join(".my.cnf"));
    for file in files.chain(extra_file.map(PathBuf::from)).chain(own) {
        read_options(&file, &mut settings, 0)?;
    }
    Ok(settings)
}

fn read_options(path: &Path, settings: &mut Settings, depth: u8) -> Result<()> {
    ensure!(depth < 10, "{} includes itself", path.display());
    let text = match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {
            return Ok(());
        }
        other => other.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let mut is_for_clients = false;
    for line in String::from_utf8_lossy(&text).lines().map(str::trim) {
        if let Some(folder) = line.strip_prefix("!includedir ") {
            let entries = fs::read_dir(folder.trim()).into_iter().flatten().flatten();
            let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
            files.retain(|file| file.extension().is_some_and(|extension| extension == "cnf"));
            files.sort();
            files.iter().try_for_each(|file| read_options(file, settings, depth + 1))?;
        } else if let Some(file) = line.strip_prefix("!include ") {
            read_options(Path::new(file.trim()), settings, depth + 1)?;
        } else if let Some((group, _)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
            is_for_clients = matches!(&*group.trim().to_lowercase(), "client" | "mysql");
        } else if is_for_clients && line != "password" {
            let (key, value) = line.split_once('=').unwrap_or((line, ""));
            settings.insert(key.trim().replace('_', "-"), option_value(value.trim()));
        }
    }
    Ok(())
}

fn option_value(text: &str) -> String {
    let quoted =
        ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.rsplit_once(quote));
    let (text, _) = quoted.or_else(|| text.split_once('#')).unwrap_or((text, ""));
    let text = if quoted.is_some() { text } else { text.trim_end() };
    let escapes = [("\\n", "\n"), ("\\t", "\t"), ("\\s", " "), ("\\\"", "\""), ("\\'", "'")];
    let unescaped =
        |part: &str| escapes.iter().fold(part.to_owned(), |it, (a, b)| it.replace(a, b));
    text.split("\\\\").map(unescaped).collect::<Vec<_>>().join("\\")
}
