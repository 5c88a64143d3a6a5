//! S3, and the stores that speak its protocol.

use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{ClientConfigKey, RetryConfig};
use tokio::sync::OnceCell;
use url::{Host, Url};

use super::{Medium, Options, S3, Store, client_options, not_valid, retries};
use crate::error::{Error, Result};

pub(super) fn open(bucket: &str, options: &Options) -> Result<Store> {
    let option = |name: &str| S3.get(options, name);
    let flag = |name: &str| {
        let parsed = option(name).map(|text| text.to_ascii_lowercase().parse::<bool>()).transpose();
        parsed.map_err(|_| Error::invalid(format!("'s3.{name}' must be true or false")))
    };
    let mut builder = match (option("access-key"), option("secret-key")) {
        (Some(key), Some(secret)) => AmazonS3Builder::new()
            .with_client_options(client_options(false))
            .with_access_key_id(key)
            .with_secret_access_key(secret),
        (None, None) => from_environment(),
        _ => {
            return Err(Error::invalid("'s3.access-key' and 's3.secret-key' must be set together"));
        }
    };
    if let Some(token) = option("session-token") {
        builder = builder.with_token(token);
    }
    if let Some(region) = option("region").or(option("endpoint.region")) {
        builder = builder.with_region(region);
    }
    let is_virtual_hosted = flag("path.style.access")? == Some(false);
    let from_variable = || builder.get_config_value(&AmazonS3ConfigKey::Endpoint);
    builder = match option("endpoint").map(str::to_owned).or_else(from_variable) {
        Some(endpoint) => {
            let is_plain = flag("connection.ssl.enabled")? == Some(false);
            let endpoint = Endpoint::new(&endpoint, is_plain, is_virtual_hosted.then_some(bucket));
            endpoint.map_err(|error| error.within("'s3.endpoint'"))?.configure(builder)
        }
        None => builder.with_virtual_hosted_style_request(is_virtual_hosted),
    };
    let max_retries = option("retry.limit").map_or(Ok(retries().max_retries), str::parse);
    let max_retries =
        max_retries.map_err(|_| Error::invalid("'s3.retry.limit' must be a count"))?;
    let builder =
        builder.with_bucket_name(bucket).with_retry(RetryConfig { max_retries, ..retries() });
    let objects = Arc::new(builder.build().map_err(not_valid("S3"))?);
    // Some that speak the protocol pass over its conditions in silence.
    Ok(Store { is_exclusive: OnceCell::new(), ..Store::new(objects, Medium::Objects) })
}

/// The `AWS_*` variables, then a profile of the credentials file, then the roles that the library
/// knows: web identity, container and instance.
fn from_environment() -> AmazonS3Builder {
    let mut builder = AmazonS3Builder::from_env()
        .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "5min");
    let has_key = builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_some();
    let profile = std::env::var("AWS_PROFILE").unwrap_or_else(|_| "default".to_owned());
    let files = [("AWS_SHARED_CREDENTIALS_FILE", "credentials"), ("AWS_CONFIG_FILE", "config")];
    for (variable, name) in files {
        let in_home = || Some(std::env::home_dir()?.join(".aws").join(name));
        let path = std::env::var_os(variable).map(Into::into).or_else(in_home);
        let text = path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
        for (key, value) in profile_settings(&text, &profile) {
            let is_wanted =
                matches!(key, "region" | "endpoint_url") || !has_key && key.starts_with("aws_");
            if let Some(key) = key.parse().ok().filter(|_| is_wanted)
                && builder.get_config_value(&key).is_none()
            {
                builder = builder.with_config(key, value);
            }
        }
    }
    builder
}

fn profile_settings<'a>(text: &'a str, profile: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let headings = [format!("[{profile}]"), format!("[profile {profile}]")];
    let lines =
        text.lines().map(str::trim).skip_while(move |line| !headings.iter().any(|h| h == line));
    let settings = lines.skip(1).take_while(|line| !line.starts_with('['));
    settings.filter_map(|line| line.split_once('=')).map(|(key, value)| (key.trim(), value.trim()))
}

pub(super) struct Endpoint {
    url: Url,
    has_bucket: bool,
}

impl Endpoint {
    /// The `bucket` goes in front of a host name. An address can only take it in the path.
    pub(super) fn new(text: &str, is_plain: bool, bucket: Option<&str>) -> Result<Self> {
        let scheme = match is_plain {
            _ if text.contains("://") => "",
            true => "http://",
            false => "https://",
        };
        let invalid = |error| Error::invalid(format!("it is not a URL: {error}"));
        let mut url = Url::parse(&format!("{scheme}{text}")).map_err(invalid)?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Error::invalid("it must not hold a user or a password"));
        }
        let host = match (url.host(), bucket) {
            (Some(Host::Domain(host)), Some(bucket)) => Some(format!("{bucket}.{host}")),
            _ => None,
        };
        if let Some(host) = &host {
            url.set_host(Some(host)).map_err(invalid)?;
        }
        Ok(Self { url, has_bucket: host.is_some() })
    }

    pub(super) fn configure(&self, builder: AmazonS3Builder) -> AmazonS3Builder {
        builder
            .with_allow_http(self.url.scheme() == "http")
            .with_endpoint(self.url.as_str().trim_end_matches('/'))
            .with_virtual_hosted_style_request(self.has_bucket)
    }
}
