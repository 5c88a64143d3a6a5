//! TLS and logins, from the keys of Java's clients.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use rustls::ClientConfig;

use super::client::Login;
use super::http::Endpoint;
use super::settings::Conf;
use crate::tls::{Tls, Verify};

const ONLY_PEM: &str = "keytool -exportcert -rfc, or openssl pkcs12 -nodes, converts a store";

pub(super) fn of_brokers(conf: &mut Conf) -> Result<(Option<Arc<ClientConfig>>, Option<Login>)> {
    let protocol = conf.take("security.protocol").map(|name| name.to_uppercase());
    let (has_tls, has_login) = match protocol.as_deref() {
        None | Some("PLAINTEXT") => (false, false),
        Some("SSL") => (true, false),
        Some("SASL_PLAINTEXT") => (false, true),
        Some("SASL_SSL") => (true, true),
        Some(_) => bail!("'security.protocol' must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL"),
    };
    let tls = has_tls.then(|| tls(conf, "")?.config()).transpose()?;
    Ok((tls, has_login.then(|| login(conf)).transpose()?))
}

/// One for each of its URLs.
pub(super) fn registry(conf: &mut Conf) -> Result<Vec<Endpoint>> {
    let urls = conf.take("schema.registry.url").or_else(|| conf.take("url"));
    let urls = urls.context("Avro needs --kafka_conf schema.registry.url=URL")?;
    let config = urls.contains("https://").then(|| tls(conf, "schema.registry.")?.config());
    let config = config.transpose()?;
    let mut take = |key: &str| conf.take(&format!("schema.registry.{key}")).or(conf.take(key));
    let (login, token) = (take("basic.auth.user.info"), take("bearer.auth.token"));
    for key in ["basic.auth.credentials.source", "bearer.auth.credentials.source"] {
        let source = take(key);
        let is_known =
            matches!(source.as_deref(), None | Some("USER_INFO" | "URL" | "STATIC_TOKEN"));
        ensure!(is_known, "'{key}' can only be USER_INFO, URL or STATIC_TOKEN");
    }
    let endpoint = |url: &str| {
        let tls = config.as_deref().cloned();
        let mut endpoint = Endpoint::new("schema.registry.url", url.trim(), tls)?;
        if let Some(login) = &login {
            let login = login.split_once(':').context("'basic.auth.user.info' is USER:PASSWORD")?;
            endpoint.user_and_password = Some((login.0.into(), login.1.into()));
        }
        endpoint.token = token.clone();
        Ok(endpoint)
    };
    urls.split(',').map(endpoint).collect()
}

fn tls(conf: &mut Conf, prefix: &str) -> Result<Tls> {
    let mut store = |kind: &str| -> Result<Option<PathBuf>> {
        conf.fixed(&format!("{prefix}ssl.{kind}.type"), "PEM", ONLY_PEM)?;
        let key = format!("{prefix}ssl.{kind}.location");
        let Some(path) = conf.take(&key) else { return Ok(None) };
        let file = std::fs::read(&path).with_context(|| format!("cannot read '{key}', {path}"))?;
        let is_pem = memchr::memmem::find(&file, b"-----BEGIN ").is_some();
        ensure!(is_pem, "'{key}' must be a PEM file: {ONLY_PEM}");
        Ok(Some(path.into()))
    };
    let (roots, identity) = (store("truststore")?, store("keystore")?);
    let check = conf.take(&format!("{prefix}ssl.endpoint.identification.algorithm"));
    let verify = if check.is_some_and(|it| it.is_empty()) { Verify::Chain } else { Verify::Host };
    Ok(Tls { verify, roots, identity: identity.map(|path| (path.clone(), path)) })
}

fn login(conf: &mut Conf) -> Result<Login> {
    let mechanism = conf.take("sasl.mechanism").unwrap_or_default().to_uppercase();
    let mut options = jaas_options(&conf.take("sasl.jaas.config").unwrap_or_default())?;
    let mut take = |option: &str, key: &str| {
        let found = options.remove(option).or_else(|| conf.take(key));
        found.with_context(|| format!("'properties.sasl.jaas.config' needs {option}=\"...\""))
    };
    let login = match &*mechanism {
        "PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512" => Login::Password {
            user: take("username", "sasl.username")?,
            password: take("password", "sasl.password")?,
            mechanism,
        },
        "OAUTHBEARER" => {
            let id = take("clientId", "sasl.oauthbearer.client.credentials.client.id")?;
            let secret = take("clientSecret", "sasl.oauthbearer.client.credentials.client.secret")?;
            let scope = take("scope", "sasl.oauthbearer.scope").ok();
            let key = "sasl.oauthbearer.token.endpoint.url";
            let url = conf.take(key).with_context(|| format!("OAUTHBEARER needs '{key}'"))?;
            let mut issuer = Endpoint::new(key, &url, None)?;
            issuer.user_and_password = Some((id, secret));
            let handler = conf.take("sasl.login.callback.handler.class");
            ensure!(
                handler.is_none_or(|class| class.ends_with(".OAuthBearerLoginCallbackHandler")),
                "'sasl.login.callback.handler.class' can only be OAuthBearerLoginCallbackHandler"
            );
            let extensions = options.extract_if(.., |name, _| name.starts_with("extension_"));
            let bare = |(name, value): (String, _)| (name.replacen("extension_", "", 1), value);
            Login::Token { issuer, scope, extensions: extensions.map(bare).collect() }
        }
        _ => bail!(
            "'properties.sasl.mechanism' must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER"
        ),
    };
    if let Some(option) = options.keys().next() {
        bail!("'properties.sasl.jaas.config' has the option {option}, which is not supported");
    }
    Ok(login)
}

/// From `a.LoginModule required username="app" password="p\"w";`.
fn jaas_options(line: &str) -> Result<BTreeMap<String, String>> {
    let option =
        Regex::new(r#"([\w.]+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s;]+))"#)?;
    let escape = Regex::new(r"\\(.)")?;
    let pair = |found: regex::Captures<'_>| {
        let value = found.iter().skip(2).flatten().next().map_or("", |value| value.as_str());
        (found[1].to_owned(), escape.replace_all(value, "$1").into_owned())
    };
    Ok(option.captures_iter(line).map(pair).collect())
}
