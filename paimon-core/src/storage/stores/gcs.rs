//! Google Cloud Storage.

use std::path::Path;
use std::sync::Arc;

use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::{ClientConfigKey, StaticCredentialProvider};

use super::{GCS, Medium, Options, REQUEST_TIMEOUT, Store, not_valid, retries, variable};
use crate::error::{Error, Result};

const GCLOUD_LOGIN: &str = ".config/gcloud/application_default_credentials.json";

pub(super) fn open(bucket: &str, options: &Options) -> Result<Store> {
    let key_file = GCS.get(options, "auth.service.account.json.keyfile");
    let mut builder = match (GCS.get(options, "auth.type"), key_file) {
        (None | Some("SERVICE_ACCOUNT_JSON_KEYFILE"), Some(file)) => {
            GoogleCloudStorageBuilder::new().with_service_account_path(file)
        }
        (None | Some("APPLICATION_DEFAULT"), None) => GoogleCloudStorageBuilder::from_env(),
        (Some("COMPUTE_ENGINE"), None) => {
            // The library cannot be told to pass over this file.
            let login = variable("HOME").map(|home| Path::new(&home).join(GCLOUD_LOGIN));
            if let Some(login) = login.filter(|login| login.exists()) {
                return Err(Error::unsupported(format!(
                    "'gs.auth.type' = 'COMPUTE_ENGINE' is not supported while {} exists",
                    login.display()
                )));
            }
            GoogleCloudStorageBuilder::new()
        }
        (Some("UNAUTHENTICATED"), None) => {
            // The library asks for a token to write even so, and would ask the metadata server.
            let none = StaticCredentialProvider::new(GcpCredential { bearer: String::new() });
            GoogleCloudStorageBuilder::new()
                .with_skip_signature(true)
                .with_credentials(Arc::new(none))
        }
        (kind, _) => {
            return Err(Error::unsupported(format!(
                "'gs.auth.type' = '{}' is not supported {} 'gs.auth.service.account.json.keyfile'",
                kind.unwrap_or_default(),
                if key_file.is_some() { "with" } else { "without" }
            )));
        }
    };
    if let Some(root) = GCS.get(options, "storage.root.url") {
        builder = builder.with_base_url(root.trim_end_matches('/'));
    }
    let store = builder
        .with_config(GoogleConfigKey::Client(ClientConfigKey::Timeout), REQUEST_TIMEOUT)
        .with_bucket_name(bucket)
        .with_retry(retries())
        .build();
    Ok(Store::new(Arc::new(store.map_err(not_valid("GCS"))?), Medium::Objects))
}
