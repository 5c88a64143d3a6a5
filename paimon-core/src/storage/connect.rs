//! Turns a path or URL and Java's storage options into a store.

use std::collections::BTreeMap;
use std::path::{Component, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};
use url::{Host, Url};

use super::ambient::System;
use super::local_disk::LocalDisk;
use super::{Backend, Cache, Storage};
use crate::error::{Error, Result, suggestion};

const S3_PREFIXES: [&str; 3] = ["s3.", "s3a.", "fs.s3a."];
const S3_OPTIONS: [&str; 8] = [
    "endpoint",
    "access-key",
    "secret-key",
    "session-token",
    "region",
    "endpoint.region",
    "path.style.access",
    "connection.ssl.enabled",
];

pub(crate) fn is_storage_option(key: &str) -> bool {
    S3_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

impl Storage {
    /// Sends no request. Every key of `options` must be a storage option.
    pub(crate) fn connect(location: &str, options: &BTreeMap<String, String>) -> Result<Self> {
        let s3_options = s3_options(options)?;
        let (store, origin, folder): (Arc<dyn ObjectStore>, _, _) = match location.split_once("://")
        {
            Some((scheme @ ("s3" | "s3a"), rest)) => {
                let (bucket, folder) = rest.split_once('/').unwrap_or((rest, ""));
                (s3(bucket, &s3_options)?, format!("{scheme}://{bucket}/"), folder.to_owned())
            }
            Some(("file", _)) | None => {
                (Arc::new(LocalDisk::default()), "/".into(), local_folder(location)?)
            }
            Some((scheme, _)) => {
                return Err(Error::unsupported(format!(
                    "`{scheme}://` storage is not supported; use a local path or `s3://`"
                )));
            }
        };
        let prefix = folder.split('/').filter(|part| !part.is_empty()).flat_map(|part| [part, "/"]);
        let is_local = origin == "/";
        let backend =
            Backend { store, origin, is_local, ambient: Arc::new(System), cache: Cache::default() };
        Ok(Self { backend: Arc::new(backend), prefix: prefix.collect(), branch: None })
    }
}

fn local_folder(location: &str) -> Result<String> {
    let path = location.strip_prefix("file://").or(location.strip_prefix("file:"));
    let invalid = |why: &dyn std::fmt::Display| Error::invalid(format!("path '{location}': {why}"));
    let mut folder = PathBuf::new();
    for part in std::path::absolute(path.unwrap_or(location)).map_err(|e| invalid(&e))?.components()
    {
        if part == Component::ParentDir {
            // The parent of a link is the parent of its target.
            folder = folder.canonicalize().unwrap_or(folder);
            folder.pop();
        } else {
            folder.push(part);
        }
    }
    folder.into_os_string().into_string().map_err(|_| invalid(&"it is not UTF-8"))
}

/// By their names in `S3_OPTIONS`. Java treats dots and dashes in these keys alike.
fn s3_options(options: &BTreeMap<String, String>) -> Result<BTreeMap<&'static str, &str>> {
    let known = options.iter().map(|(key, value)| {
        let name = S3_PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix)).unwrap_or("");
        let same = |known: &&str| known.replace('-', ".") == name.replace('-', ".");
        let known = S3_OPTIONS.into_iter().find(same).ok_or_else(|| {
            let keys = S3_OPTIONS.map(|name| format!("s3.{name}"));
            let hint = suggestion(key, keys.iter().map(String::as_str));
            Error::unsupported(format!("the storage option '{key}' is not supported{hint}"))
        })?;
        Ok((known, value.as_str()))
    });
    known.collect()
}

fn s3(bucket: &str, options: &BTreeMap<&str, &str>) -> Result<Arc<dyn ObjectStore>> {
    let flag = |name: &str| {
        let parse = |text: &&str| text.to_ascii_lowercase().parse::<bool>();
        let parsed = options.get(name).map(parse).transpose();
        parsed.map_err(|_| Error::invalid(format!("'s3.{name}' must be true or false")))
    };
    let mut builder = match (options.get("access-key"), options.get("secret-key")) {
        (Some(key), Some(secret)) => {
            AmazonS3Builder::new().with_access_key_id(*key).with_secret_access_key(*secret)
        }
        (None, None) => AmazonS3Builder::from_env(),
        _ => {
            return Err(Error::invalid("'s3.access-key' and 's3.secret-key' must be set together"));
        }
    };
    if let Some(token) = options.get("session-token") {
        builder = builder.with_token(*token);
    }
    if let Some(region) = options.get("region").or(options.get("endpoint.region")) {
        builder = builder.with_region(*region);
    }
    let mut is_virtual_hosted = flag("path.style.access")? == Some(false);
    if let Some(endpoint) = options.get("endpoint") {
        let scheme = match flag("connection.ssl.enabled")? {
            _ if endpoint.contains("://") => "",
            Some(false) => "http://",
            _ => "https://",
        };
        let invalid = |error| Error::invalid(format!("'s3.endpoint' is not a URL: {error}"));
        let mut url = Url::parse(&format!("{scheme}{endpoint}")).map_err(invalid)?;
        match url.host().map(|host| host.to_owned()) {
            Some(Host::Domain(host)) if is_virtual_hosted => {
                url.set_host(Some(&format!("{bucket}.{host}"))).map_err(invalid)?;
            }
            _ => is_virtual_hosted = false,
        }
        builder = builder
            .with_allow_http(url.scheme() == "http")
            .with_endpoint(url.as_str().trim_end_matches('/'));
    }
    let store = builder
        .with_bucket_name(bucket)
        .with_virtual_hosted_style_request(is_virtual_hosted)
        // The default of 30 s is too short for a large part on a slow link.
        .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "5min")
        .with_retry(RetryConfig { retry_timeout: Duration::from_secs(60), ..Default::default() })
        .build()
        .map_err(|error| Error::invalid(format!("the S3 options are not valid: {error}")))?;
    Ok(Arc::new(store))
}
