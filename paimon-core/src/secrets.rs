//! Which options and URLs grant access, and the one way to show them.
//!
//! Whatever lists, quotes or logs an option or a location that it was given goes through here. No
//! finished message is searched for secrets.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::error::{Error, Result};

/// What is shown in place of a secret.
pub const MASK: &str = "******";

/// Looked for in a name that has lost its separators.
const TELLING_WORDS: &str = "accesskey accountkey apikey authorization connectionstring cookie \
    credential encryptionkey jaas passphrase passwd password privatekey saskey secret sharedkey \
    signature token userinfo";
/// These tell only as the last word of a name, as in `ssl.key`.
const TELLING_ENDS: [&str; 3] = ["key", "pass", "pwd"];
/// The starts of Paimon's own options that hold columns or SQL, and so may hold any word.
const OF_COLUMNS: &str =
    "bucket-key catalog-key fields. file-index. materialized-table. primary-key schema. upsert-key";
/// What these name in front of the path is a bucket, which has no port.
pub(crate) const BUCKET_SCHEMES: [&str; 4] = ["gs", "oss", "s3", "s3a"];

/// Whether an option grants access, so that its value must never be shown.
pub fn is_secret_option(key: &str, value: &str) -> bool {
    let is_of_columns = OF_COLUMNS.split(' ').any(|start| key.starts_with(start));
    if is_of_columns && !key.starts_with("schema.registry") {
        return false;
    }
    let is_address = key.ends_with("endpoint") || value.starts_with("jdbc:");
    is_telling(key)
        || key.starts_with("header.")
        || is_address && value.contains('@')
        || value.contains("PRIVATE KEY-----")
        || secret_parameter(value).is_some()
        || login(value).is_some()
}

/// An option's value as it may be shown.
pub fn masked_value<'a>(key: &str, value: &'a str) -> &'a str {
    if is_secret_option(key, value) { MASK } else { value }
}

/// Options as they may be shown.
pub fn masked_options(options: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let masked = |(key, value): (&String, &String)| (key.clone(), masked_value(key, value).into());
    options.iter().map(masked).collect()
}

/// A path or URL as it may be shown: without a login, or parameters that grant access.
pub fn masked_location(location: &str) -> Cow<'_, str> {
    let mut shown = Cow::Borrowed(location);
    if let Some(login) = login(location) {
        shown.to_mut().replace_range(login, MASK);
    }
    if let Some(start) = secret_parameter(&shown).filter(|_| location.contains("://")) {
        shown.to_mut().replace_range(start.., MASK);
    }
    shown
}

/// Refuses a location that holds a secret. One that passes can be shown anywhere.
pub fn check_location(location: &str) -> Result<()> {
    match masked_location(location) {
        Cow::Borrowed(_) => Ok(()),
        Cow::Owned(masked) => Err(Error::invalid(format!(
            "{masked}: a URL cannot hold a user, a key or a password; give them as options, such \
             as 's3.access-key' and 's3.secret-key'"
        ))),
    }
}

fn is_telling(name: &str) -> bool {
    let name = name.to_lowercase();
    let letters = name.replace(['-', '.', '_'], "");
    TELLING_WORDS.split(' ').any(|word| letters.contains(word))
        || name.rsplit_once(['.', '-']).is_some_and(|(_, end)| TELLING_ENDS.contains(&end))
}

/// Where a URL has its user and password. A secret key may have slashes, so they run to the last `@`.
fn login(text: &str) -> Option<std::ops::Range<usize>> {
    let (scheme, rest) = text.split_once(":/")?;
    let (scheme, has_authority) = (scheme.to_ascii_lowercase(), rest.starts_with('/'));
    let is_bucket = BUCKET_SCHEMES.contains(&scheme.as_str());
    let rest = rest.strip_prefix('/').unwrap_or(rest);
    let authority = rest.split('/').next().filter(|_| has_authority || is_bucket)?;
    let has_login = match (authority.rsplit_once('@'), authority.rsplit_once(':')) {
        // Azure has a container there.
        (Some((user, _)), _) if scheme.starts_with("abfs") => user.contains(':'),
        (Some(_), _) => true,
        (None, Some((_, port))) => is_bucket || port.parse::<u16>().is_err() && !port.contains(']'),
        (None, None) => false,
    };
    let start = text.len() - rest.len();
    Some(start..start + rest.rfind('@').filter(|_| has_login)?)
}

/// Where the value of the first `password=` or the like starts, in a URL or a connection string.
fn secret_parameter(text: &str) -> Option<usize> {
    text.match_indices('=').map(|(at, _)| at).find_map(|at| {
        let name = text[..at].rsplit(['?', '&', ';', ',', ' ']).next()?;
        // A partition's folder may be called anything.
        let is_secret = !name.contains('/') && is_telling(name)
            || ["sig", "pwd"].iter().any(|known| name.eq_ignore_ascii_case(known));
        is_secret.then_some(at + 1)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_grants_access_is_masked() {
        for (key, value) in [
            ("ssl.private-key", "x"),
            ("ssl.key", "x"),
            ("fs.s3a.server-side-encryption.key", "x"),
            ("fs.oss.accessKeySecret", "x"),
            ("fs.azure.account.key.lake.dfs.core.windows.net", "x"),
            ("kafka.basic.auth.user.info", "me:x"),
            ("schema.registry.password", "x"),
            ("header.X-Session", "x"),
            ("identity", "-----BEGIN RSA PRIVATE KEY-----"),
            ("s3.endpoint", "me:x@host"),
            ("uri", "jdbc:mysql://host/db?user=me&password=x"),
            ("uri", "jdbc:oracle:thin:me/x@host"),
            ("origin", "host=db password=x"),
            ("origin", "https://lake.blob.core.windows.net/c?sv=1&sig=x"),
        ] {
            assert_eq!(masked_value(key, value), MASK, "{key} = {value}");
        }
    }

    #[test]
    fn nothing_else_is() {
        let java = include_str!("../tests/data/java-options.txt").lines().skip(1);
        for (key, value) in java.map(|line| line.split_once('=').unwrap_or((line, "a,b"))).chain([
            ("fields.token.aggregate-function", "max"),
            ("file-index.bloom-filter.password.items", "5"),
            ("materialized-table.definition-query", "SELECT * FROM t WHERE token='a'"),
            ("owner", "ada@example.com"),
            ("path", "s3://bucket/ada@example.com/token=1"),
            ("path", "hdfs://host:8020/ada@example.com"),
            ("path", "abfss://lake@account.dfs.core.windows.net/t"),
            ("uri", "thrift://[::1]:9083"),
        ]) {
            assert_eq!(masked_value(key, value), value, "{key}");
        }
    }

    #[test]
    fn a_url_keeps_all_but_its_secret() {
        for (url, shown) in [
            ("s3://key:hush@bucket/t", "s3://******@bucket/t"),
            ("S3A://key:12/hu@sh@bucket/t", "S3A://******@bucket/t"),
            ("s3:/key:hush@bucket", "s3:/******@bucket"),
            ("jdbc:mysql://me:hu/sh@host/db", "jdbc:mysql://******@host/db"),
            ("jdbc:mysql://host/db;password=hu;sh", "jdbc:mysql://host/db;password=******"),
            ("abfss://lake@host/t?sv=1&sig=hush", "abfss://lake@host/t?sv=1&sig=******"),
            ("/data/my token=1", "/data/my token=1"),
        ] {
            assert_eq!(masked_location(url), shown);
            assert_eq!(check_location(url).is_ok(), url == shown);
        }
    }
}
