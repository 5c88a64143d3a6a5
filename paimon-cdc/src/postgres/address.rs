//! Where the server is and how to log in, from the same URL, variables and files as `psql` reads.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

use crate::tls::{Tls, Verify};

/// Each with the variable that stands in for it.
const PARAMETERS: [(&str, &str); 14] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("options", "PGOPTIONS"),
];

pub(super) struct Address {
    /// A name, or the folder of a socket.
    pub host: String,
    /// What to connect to in place of the name.
    pub host_address: Option<String>,
    pub port: u16,
    pub database: String,
    pub user: String,
    password: Option<String>,
    password_file: Option<PathBuf>,
    pub options: Option<String>,
    pub application: String,
    pub timeout: Duration,
    pub tls: Tls,
    /// Whether to use TLS, for each try in turn.
    pub tries: &'static [bool],
    /// Whether the login must prove that nobody sits in the TLS connection.
    pub binds_channel: bool,
}

impl Address {
    /// `extra` has more of the URL's parameters. No message quotes the URL, which may hold a password.
    pub(super) fn parse(url: &str, extra: &BTreeMap<String, String>) -> Result<Self> {
        let mut given = parameters_of(url)?;
        given.extend(extra.clone());
        let application = given.remove("application_name").unwrap_or_else(|| "paimon sync".into());
        if let Some(key) = given.keys().find(|key| PARAMETERS.iter().all(|(known, _)| known != key))
        {
            let known = PARAMETERS.map(|(name, _)| name).join(", ");
            bail!(
                "the parameter '{key}' is not supported; a PostgreSQL source takes {known} and application_name"
            );
        }
        for (name, variable) in PARAMETERS {
            if let Ok(value) = std::env::var(variable) {
                given.entry(name.into()).or_insert(value);
            }
        }
        let mut take = |name: &str| given.remove(name).filter(|value| !value.is_empty());
        let defaults = sqlx::postgres::PgConnectOptions::new_without_pgpass();
        let user = take("user").unwrap_or_else(|| defaults.get_username().into());
        let host_address = take("hostaddr");
        let host =
            take("host").or(host_address.clone()).unwrap_or_else(|| defaults.get_host().into());
        ensure!(
            !host.contains(','),
            "a PostgreSQL source takes one host, since its slot is on one server"
        );
        let port = take("port").map_or(Ok(5432), |port| port.parse());
        let seconds = take("connect_timeout").map_or(Ok(0), |seconds| seconds.parse());
        let seconds: u32 = seconds.ok().context("connect_timeout is a number of seconds")?;

        let at_home =
            |name: &str| Some(std::env::home_dir()?.join(name)).filter(|path| path.exists());
        let mut file = |name, default| take(name).map(PathBuf::from).or_else(|| at_home(default));
        let password_file = file("passfile", ".pgpass");
        let roots = file("sslrootcert", ".postgresql/root.crt");
        let identity = match (
            file("sslcert", ".postgresql/postgresql.crt"),
            file("sslkey", ".postgresql/postgresql.key"),
        ) {
            (Some(_), None) => bail!("sslcert needs an sslkey"),
            (certificate, key) => certificate.zip(key),
        };
        let trusts_system = roots.as_ref().is_some_and(|path| path.as_os_str() == "system");
        let if_rooted = if roots.is_some() { Verify::Chain } else { Verify::Nothing };
        let (tries, verify): (&[bool], _) = match take("sslmode").as_deref() {
            None if trusts_system => (&[true], Verify::Host),
            Some("verify-full") => (&[true], Verify::Host),
            _ if trusts_system => bail!("sslrootcert=system needs sslmode=verify-full"),
            Some("verify-ca") if roots.is_none() => bail!("sslmode=verify-ca needs an sslrootcert"),
            Some("require" | "verify-ca") => (&[true], if_rooted),
            None | Some("prefer") => (&[true, false], if_rooted),
            Some("allow") => (&[false, true], if_rooted),
            Some("disable") => (&[false], Verify::Nothing),
            Some(_) => {
                bail!("sslmode is disable, allow, prefer, require, verify-ca or verify-full")
            }
        };
        Ok(Self {
            tries: if host.starts_with('/') { &[false] } else { tries },
            binds_channel: match take("channel_binding").as_deref() {
                Some("require") => true,
                None | Some("prefer" | "disable") => false,
                Some(_) => bail!("channel_binding is disable, prefer or require"),
            },
            tls: Tls { verify, roots: roots.filter(|_| !trusts_system), identity },
            port: port
                .ok()
                .context("the port is not a number; in a password, write / as %2F and ? as %3F")?,
            timeout: Duration::from_secs(if seconds == 0 { 30 } else { seconds.into() }),
            database: take("dbname").unwrap_or_else(|| user.clone()),
            password: take("password"),
            options: take("options"),
            host,
            host_address,
            user,
            password_file,
            application,
        })
    }

    /// The file is read for each login, so that a password can be changed under a running job.
    pub(super) fn password(&self) -> Result<String> {
        let host = if self.host.starts_with('/') { "localhost" } else { &self.host };
        let own = [host, &self.port.to_string(), &self.database, &self.user];
        let from_line = |line: &str| {
            let mut fields = fields_of(line).into_iter();
            let is_ours =
                own.iter().all(|own| fields.next().is_some_and(|it| it == "*" || it == *own));
            fields.next().filter(|_| is_ours)
        };
        let from_file = || {
            std::fs::read_to_string(self.password_file.as_ref()?).ok()?.lines().find_map(from_line)
        };
        self.password.clone().or_else(from_file).with_context(|| {
            format!(
                "the user {} needs a password: set PGPASSWORD, or put it in ~/.pgpass",
                self.user
            )
        })
    }
}

fn parameters_of(url: &str) -> Result<BTreeMap<String, String>> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    ensure!(
        !database.contains('@')
            && (authority.contains('@') || !authority.contains(':') || !query.contains('@')),
        "the URL has an @ after its host; in a password, write / as %2F and ? as %3F"
    );
    let (login, place) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (host, port) =
        place.rsplit_once(':').filter(|_| !place.ends_with(']')).unwrap_or((place, ""));
    let host = host.trim_start_matches('[').trim_end_matches(']');
    let parts = [
        ("user", user),
        ("password", password),
        ("host", host),
        ("port", port),
        ("dbname", database),
    ];
    let mut pairs = Vec::from_iter(parts.into_iter().filter(|(_, value)| !value.is_empty()));
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(pair.split_once('=').context("a parameter of the URL lacks its =")?);
    }
    let decoded = |(key, value): (&str, &str)| {
        let value = percent_decode_str(value).decode_utf8().ok();
        Ok((key.into(), value.with_context(|| format!("the URL's {key} is not UTF-8"))?.into()))
    };
    pairs.into_iter().map(decoded).collect()
}

/// Of a line of the password file.
fn fields_of(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.extend(characters.next()),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}
