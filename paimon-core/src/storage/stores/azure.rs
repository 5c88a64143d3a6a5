//! Azure Data Lake Storage, through its blob protocol.

use std::sync::Arc;

use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};

use super::{AZURE, Medium, Options, Store, client_options, not_valid, retries};
use crate::error::{Error, Result};

pub(super) fn open(scheme: &str, authority: &str, options: &Options) -> Result<Store> {
    let (container, host) = authority.split_once('@').ok_or_else(|| {
        Error::invalid(format!("an Azure URL is {scheme}://CONTAINER@ACCOUNT.dfs.core.windows.net"))
    })?;
    let account = host.split('.').next().unwrap_or(host);
    let blob_host = host.replacen(".dfs.", ".blob.", 1);
    // An option may end in the host of the one account that it is for.
    let option = |name: &str| {
        let names = [format!("{name}.{host}"), format!("{name}.{blob_host}"), name.to_owned()];
        names.iter().find_map(|name| AZURE.get(options, name))
    };
    if let Some(provider) = option("account.oauth.provider.type")
        && !provider.ends_with(".ClientCredsTokenProvider")
    {
        return Err(Error::unsupported(format!(
            "'fs.azure.account.oauth.provider.type' = '{provider}' is not supported"
        )));
    }
    let given = MicrosoftAzureBuilder::new();
    let client =
        ["id", "secret", "endpoint"].map(|n| option(&format!("account.oauth2.client.{n}")));
    let builder = match (
        option("account.auth.type"),
        option("account.key"),
        option("sas.fixed.token"),
        client,
    ) {
        (None | Some("SharedKey"), Some(key), ..) => given.with_access_key(key),
        (None | Some("SAS"), _, Some(token), _) => given.with_config(AzureConfigKey::SasKey, token),
        (None | Some("OAuth"), .., [Some(id), Some(secret), Some(endpoint)]) => {
            let (authority, tenant) = endpoint
                .split("/oauth2")
                .next()
                .and_then(|start| start.rsplit_once('/'))
                .ok_or_else(|| {
                    Error::invalid("'fs.azure.account.oauth2.client.endpoint' names no tenant")
                })?;
            given
                .with_client_secret_authorization(id, secret, tenant)
                .with_authority_host(authority)
        }
        (None, .., [None, None, None]) => MicrosoftAzureBuilder::from_env(),
        _ => {
            return Err(Error::unsupported(format!(
                "the 'fs.azure.*' options must give {account} an account key, a fixed SAS token, \
                 or an OAuth client's id, secret and endpoint"
            )));
        }
    };
    let endpoint = match option("abfs.endpoint") {
        Some(endpoint) if endpoint.contains("://") => endpoint.to_owned(),
        other => format!("https://{}", other.unwrap_or(&blob_host)),
    };
    let store = builder
        .with_client_options(client_options(endpoint.starts_with("http:")))
        .with_endpoint(endpoint)
        .with_account(account)
        .with_container_name(container)
        .with_retry(retries())
        .build();
    Ok(Store::new(Arc::new(store.map_err(not_valid("Azure"))?), Medium::Objects))
}
