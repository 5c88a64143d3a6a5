//! Google Cloud Storage.

use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};

use super::{GCS, Medium, Options, Store, client_options, not_valid, retries};
use crate::error::{Error, Result};

pub(super) fn open(bucket: &str, options: &Options) -> Result<Store> {
    let key_file = GCS.get(options, "auth.service.account.json.keyfile");
    let mut builder = match (GCS.get(options, "auth.type"), key_file) {
        (None | Some("SERVICE_ACCOUNT_JSON_KEYFILE"), Some(file)) => {
            GoogleCloudStorageBuilder::new().with_service_account_path(file)
        }
        (None | Some("APPLICATION_DEFAULT" | "COMPUTE_ENGINE"), None) => {
            GoogleCloudStorageBuilder::from_env()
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
    let root = GCS.get(options, "storage.root.url");
    if let Some(root) = root {
        builder = builder.with_base_url(root.trim_end_matches('/'));
    }
    let store = builder
        .with_client_options(client_options(root.is_some_and(|root| root.starts_with("http:"))))
        .with_bucket_name(bucket)
        .with_retry(retries())
        .build();
    Ok(Store::new(Arc::new(store.map_err(not_valid("GCS"))?), Medium::Objects))
}
