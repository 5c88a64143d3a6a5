//! Alibaba Cloud's OSS, through its S3 protocol.

use std::sync::Arc;

use object_store::aws::AmazonS3Builder;
use object_store::{ClientConfigKey, ClientOptions, HeaderMap, HeaderValue};
use tokio::sync::OnceCell;

use super::markers::Markers;
use super::s3::Endpoint;
use super::{Medium, OSS, Options, REQUEST_TIMEOUT, Store, not_valid, retries};
use crate::error::{Error, Result};

pub(super) fn open(bucket: &str, options: &Options) -> Result<Store> {
    let required = |name: &str| {
        let lacking = || Error::invalid(format!("`oss://` needs the option 'fs.oss.{name}'"));
        OSS.get(options, name).ok_or_else(lacking)
    };
    let endpoint = Endpoint::new(required("endpoint")?, false, Some(bucket));
    let endpoint = endpoint.map_err(|error| error.within("'fs.oss.endpoint'"))?;
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_access_key_id(required("accessKeyId")?)
        .with_secret_access_key(required("accessKeySecret")?)
        .with_retry(retries());
    if let Some(token) = OSS.get(options, "securityToken") {
        builder = builder.with_token(token);
    }
    if let Some(region) = OSS.get(options, "region") {
        builder = builder.with_region(region);
    }
    let client = |options: ClientOptions| {
        let options = options.with_config(ClientConfigKey::Timeout, REQUEST_TIMEOUT);
        let built = endpoint.configure(builder.clone().with_client_options(options)).build();
        Ok::<_, Error>(Arc::new(built.map_err(not_valid("OSS"))?))
    };
    let mut headers = HeaderMap::new();
    headers.insert("x-oss-forbid-overwrite", HeaderValue::from_static("true"));
    let objects = client(ClientOptions::new())?;
    Ok(Store {
        markers: Markers::of(&objects),
        objects,
        medium: Medium::Objects,
        creator: Some(client(ClientOptions::new().with_default_headers(headers))?),
        // A bucket with versioning passes over the header.
        is_exclusive: OnceCell::new(),
    })
}
