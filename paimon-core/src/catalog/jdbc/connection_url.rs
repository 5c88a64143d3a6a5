//! Turns a JDBC URL and its properties into the URL that `sqlx` takes.

use std::collections::BTreeMap;

use url::Url;

use super::database::Dialect;
use crate::error::{Error, Result};

/// Java's drivers need these, and this client does not.
const HARMLESS: [&str; 5] =
    ["autoReconnect", "characterEncoding", "serverTimezone", "useUnicode", "busy_timeout"];

/// A driver's names for the modes of TLS, each with that of `sqlx`.
type Modes = &'static [(&'static str, &'static str)];

const POSTGRES_MODES: Modes = &[
    ("disable", "disable"),
    // `sqlx` never tries TLS under this name.
    ("allow", "prefer"),
    ("prefer", "prefer"),
    ("require", "require"),
    ("verify-ca", "verify-ca"),
    ("verify-full", "verify-full"),
];
/// The last four are those of MariaDB's driver.
const MYSQL_MODES: Modes = &[
    ("DISABLED", "disabled"),
    ("PREFERRED", "preferred"),
    ("REQUIRED", "required"),
    ("VERIFY_CA", "verify_ca"),
    ("VERIFY_IDENTITY", "verify_identity"),
    ("disable", "disabled"),
    ("trust", "required"),
    ("verify-ca", "verify_ca"),
    ("verify-full", "verify_identity"),
];

pub(super) struct Translated {
    pub dialect: Dialect,
    pub url: String,
    /// The JDBC URL, less any user, password or parameter.
    pub endpoint: String,
}

/// Those that have not been used yet.
struct Properties(BTreeMap<String, String>);

type Parameters = Vec<(&'static str, String)>;

/// `given` are the `jdbc.*` options.
pub(super) fn translate(uri: &str, given: BTreeMap<String, String>) -> Result<Translated> {
    let (start, query) = uri.split_once('?').unwrap_or((uri, ""));
    let mut properties = Properties::new(given, query)?;
    let invalid =
        || Error::invalid("'uri' must be a jdbc:postgresql://, jdbc:mysql:// or jdbc:sqlite: URL");
    let (driver, rest) =
        start.strip_prefix("jdbc:").and_then(|r| r.split_once(':')).ok_or_else(invalid)?;
    let [user, password, application] =
        ["user", "password", "ApplicationName"].map(|key| properties.0.remove(key));
    let (dialect, scheme, parameters) = match driver {
        "postgresql" => (Dialect::Postgres, "postgres", properties.of_postgres(application)?),
        "mysql" | "mariadb" => (Dialect::MySql, "mysql", properties.of_mysql(driver)?),
        "sqlite" => return properties.finish().and_then(|()| sqlite(start, rest)),
        _ => return Err(invalid()),
    };
    properties.finish()?;
    let mut url = Url::parse(&format!("{scheme}:{rest}")).map_err(|_| invalid())?;
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let endpoint =
        format!("jdbc:{driver}://{}{port}{}", url.host_str().ok_or_else(invalid)?, url.path());
    // A URL leaves `%` alone, which the driver would then take for an escape.
    if let Some(user) = user {
        url.set_username(&user.replace('%', "%25")).map_err(|()| invalid())?;
    }
    if let Some(password) = password {
        url.set_password(Some(&password.replace('%', "%25"))).map_err(|()| invalid())?;
    }
    url.query_pairs_mut().extend_pairs(parameters);
    Ok(Translated { dialect, url: url.into(), endpoint })
}

fn sqlite(endpoint: &str, location: &str) -> Result<Translated> {
    let path = std::path::absolute(location.strip_prefix("file:").unwrap_or(location));
    let file = path.ok().and_then(|path| Url::from_file_path(path).ok());
    let file = file
        .filter(|_| !location.contains(":memory:"))
        .ok_or_else(|| Error::invalid("a SQLite catalog needs a file: jdbc:sqlite:PATH"))?;
    let url = format!("sqlite://{}?mode=rwc", file.path());
    Ok(Translated { dialect: Dialect::Sqlite, url, endpoint: endpoint.to_owned() })
}

impl Properties {
    fn new(mut all: BTreeMap<String, String>, query: &str) -> Result<Self> {
        for (key, value) in url::form_urlencoded::parse(query.as_bytes()) {
            // Java's drivers differ in which of two they take.
            if all.insert(key.to_string(), value.to_string()).is_some_and(|other| other != value) {
                return Err(Error::invalid(format!("the JDBC property '{key}' has two values")));
            }
        }
        all.retain(|key, _| !HARMLESS.contains(&key.as_str()));
        Ok(Self(all))
    }

    /// As in Java's driver, `sslmode` goes before `ssl`, and `ssl=false` still prefers TLS.
    fn of_postgres(&mut self, application: Option<String>) -> Result<Parameters> {
        let by_flag = self.flag("ssl")?.map(|is_on| if is_on { "verify-full" } else { "prefer" });
        let mode = self.mode("sslmode", POSTGRES_MODES)?.or(by_flag);
        let certificate = self.0.remove("sslrootcert");
        if certificate.is_some() && !mode.is_some_and(|mode| mode.starts_with("verify")) {
            return Err(Error::invalid(
                "the JDBC property 'sslrootcert' needs 'sslmode' to be verify-ca or verify-full",
            ));
        }
        Ok(present([
            ("sslmode", mode.map(Into::into)),
            ("sslrootcert", certificate),
            ("options[search_path]", self.0.remove("currentSchema")),
            ("application_name", application),
        ]))
    }

    /// As in Java's drivers, `sslMode` goes before `useSSL`.
    fn of_mysql(&mut self, driver: &str) -> Result<Parameters> {
        let by_flag = self.flag("useSSL")?.map(|is_on| match is_on {
            true if driver == "mariadb" => "verify_identity",
            true => "required",
            false => "disabled",
        });
        let mode = self.mode("sslMode", MYSQL_MODES)?.or(by_flag);
        // Without TLS, `sqlx` always asks the server for the key that it sends the password under.
        let may_be_plain = mode.is_none_or(|mode| matches!(mode, "disabled" | "preferred"));
        if self.flag("allowPublicKeyRetrieval")? == Some(false) && may_be_plain {
            return Err(Error::unsupported(
                "the JDBC property 'allowPublicKeyRetrieval' can be false only where TLS is required",
            ));
        }
        Ok(present([("ssl-mode", mode.map(Into::into))]))
    }

    /// A name with no value means true.
    fn flag(&mut self, key: &str) -> Result<Option<bool>> {
        let parse = |value: String| match value.to_ascii_lowercase().as_str() {
            "" | "true" | "yes" => Ok(true),
            "false" | "no" => Ok(false),
            _ => Err(Error::invalid(format!(
                "the JDBC property '{key}' is true or false, not '{value}'"
            ))),
        };
        self.0.remove(key).map(parse).transpose()
    }

    fn mode(&mut self, key: &str, modes: Modes) -> Result<Option<&'static str>> {
        let Some(value) = self.0.remove(key) else { return Ok(None) };
        match modes.iter().find(|(name, _)| name.eq_ignore_ascii_case(&value)) {
            Some((_, mode)) => Ok(Some(mode)),
            None => Err(Error::invalid(format!(
                "the JDBC property '{key}' is one of {}, not '{value}'",
                Vec::from_iter(modes.iter().map(|(name, _)| *name)).join(", ")
            ))),
        }
    }

    fn finish(&self) -> Result<()> {
        self.0.keys().next().map_or(Ok(()), |key| {
            Err(Error::unsupported(format!("the JDBC property '{key}' is not supported")))
        })
    }
}

fn present<const N: usize>(parameters: [(&'static str, Option<String>); N]) -> Parameters {
    parameters.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
