//! S3, and the stores that speak its protocol.

use std::cell::LazyCell;
use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential};
use object_store::{ClientConfigKey, RetryConfig, StaticCredentialProvider};
use tokio::sync::OnceCell;
use url::{Host, Url};

use super::aws::Profiles;
use super::markers::Markers;
use super::{Medium, Options, REQUEST_TIMEOUT, S3, Store, not_valid, retries, variable};
use crate::error::{Error, Result};

const DEFAULT_REGION: &str = "us-east-1";

/// Keys, region and endpoint each come from the options, or else from AWS's variables and profiles.
pub(super) fn open(bucket: &str, options: &Options) -> Result<Store> {
    let option = |name: &str| S3.get(options, name).map(str::to_owned);
    let flag = |name: &str| {
        let parsed = option(name).map(|text| text.to_ascii_lowercase().parse::<bool>()).transpose();
        parsed.map_err(|_| Error::invalid(format!("'s3.{name}' must be true or false")))
    };
    let profiles = LazyCell::new(Profiles::load);
    let profiles = || profiles.as_ref().map_err(Error::clone);
    let region = match option("region").or_else(|| option("endpoint.region")) {
        Some(region) => region,
        None => profiles()?.region().unwrap_or_else(|| DEFAULT_REGION.to_owned()),
    };
    let endpoint = match option("endpoint") {
        Some(endpoint) => Some(endpoint),
        None => profiles()?.endpoint(),
    };
    let builder = match (option("access-key"), option("secret-key"), option("session-token")) {
        (Some(key_id), Some(secret_key), token) => {
            let keys = StaticCredentialProvider::new(AwsCredential { key_id, secret_key, token });
            tuned_by_variables().with_credentials(Arc::new(keys)).with_skip_signature(false)
        }
        (None, None, None) => {
            tuned_by_variables().with_credentials(profiles()?.credentials(&region)?)
        }
        _ => {
            return Err(Error::invalid(
                "'s3.access-key' and 's3.secret-key' must be set together, and 's3.session-token' \
                 needs both",
            ));
        }
    };
    let (path_style, ssl) = (flag("path.style.access")?, flag("connection.ssl.enabled")?);
    let builder = match endpoint {
        Some(endpoint) => {
            let in_host = (path_style == Some(false)).then_some(bucket);
            let endpoint = Endpoint::new(&endpoint, ssl == Some(false), in_host)
                .map_err(|error| error.within("the S3 endpoint"))?;
            if ssl == Some(true) && endpoint.url.scheme() == "http" {
                return Err(Error::invalid(
                    "'s3.connection.ssl.enabled' is true, but the S3 endpoint starts with http://",
                ));
            }
            endpoint.configure(builder)
        }
        None => match path_style {
            Some(path_style) => builder.with_virtual_hosted_style_request(!path_style),
            None => builder,
        },
    };
    let max_retries = option("retry.limit").map_or(Ok(retries().max_retries), |text| text.parse());
    let max_retries =
        max_retries.map_err(|_| Error::invalid("'s3.retry.limit' must be a count"))?;
    let builder = builder
        .with_region(region)
        .with_bucket_name(bucket)
        .with_retry(RetryConfig { max_retries, ..retries() });
    let objects = Arc::new(builder.build().map_err(not_valid("S3"))?);
    // Some that speak the protocol pass over its conditions in silence.
    Ok(Store {
        is_exclusive: OnceCell::new(),
        markers: Markers::of(&objects),
        ..Store::new(objects, Medium::Objects)
    })
}

/// With the variables that the store's client has for itself, such as `AWS_SERVER_SIDE_ENCRYPTION`.
/// It would put `AWS_ENDPOINT_URL_S3` above any other endpoint, so it is given none of those.
fn tuned_by_variables() -> AmazonS3Builder {
    let setting = |name: String| {
        let key = name.to_ascii_lowercase().parse().ok().filter(|_| name.starts_with("AWS_"))?;
        let is_endpoint =
            matches!(key, AmazonS3ConfigKey::Endpoint | AmazonS3ConfigKey::S3Endpoint);
        Some((key, variable(&name).filter(|_| !is_endpoint)?))
    };
    let builder = AmazonS3Builder::new()
        .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), REQUEST_TIMEOUT);
    std::env::vars_os()
        .filter_map(|(name, _)| setting(name.into_string().ok()?))
        .fold(builder, |builder, (key, value)| builder.with_config(key, value))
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
