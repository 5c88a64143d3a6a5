//! Azure Data Lake Storage, through its blob protocol.

use std::sync::Arc;

use object_store::ClientConfigKey;
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};

use super::{AZURE, Medium, Options, REQUEST_TIMEOUT, Store, not_valid, retries, same, variable};
use crate::error::{Error, Result};

/// Variables that name a login, which the library passes over if it is partial or of another kind.
const LOGIN_VARIABLES: [&str; 6] = [
    "AZURE_CLIENT_CERTIFICATE_PATH",
    "AZURE_CLIENT_SECRET",
    "AZURE_FEDERATED_TOKEN_FILE",
    "AZURE_STORAGE_CLIENT_SECRET",
    "AZURE_STORAGE_CONNECTION_STRING",
    "AZURE_STORAGE_KEY",
];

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
    // One whose host is mistyped must not give way to the machine's identity.
    let mut names = options.keys().filter_map(|key| AZURE.name_in(key));
    let has_login = names.any(|name| !same(name, "abfs.endpoint"));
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
        _ if !has_login => from_variables()?,
        _ => {
            return Err(Error::unsupported(format!(
                "the 'fs.azure.*' options must give {account} an account key, a fixed SAS token, \
                 or an OAuth client's id, secret and endpoint"
            )));
        }
    };
    let builder = match option("abfs.endpoint") {
        Some(_) => builder.with_use_emulator(false),
        None => builder,
    };
    let endpoint = match option("abfs.endpoint") {
        Some(endpoint) if endpoint.contains("://") => endpoint.to_owned(),
        other => format!("https://{}", other.unwrap_or(&blob_host)),
    };
    let store = builder
        .with_config(AzureConfigKey::Client(ClientConfigKey::Timeout), REQUEST_TIMEOUT)
        .with_allow_http(endpoint.starts_with("http:"))
        .with_endpoint(endpoint)
        .with_account(account)
        .with_container_name(container)
        .with_retry(retries())
        .build();
    Ok(Store::new(Arc::new(store.map_err(not_valid("Azure"))?), Medium::Objects))
}

fn from_variables() -> Result<MicrosoftAzureBuilder> {
    use AzureConfigKey::{
        AccessKey, AuthorityId, ClientId, ClientSecret, FederatedTokenFile, SasKey, Token,
        UseAzureCli,
    };
    let builder = MicrosoftAzureBuilder::from_env();
    let has = |key| builder.get_config_value(&key).is_some();
    let has_client =
        has(ClientId) && has(AuthorityId) && (has(ClientSecret) || has(FederatedTokenFile));
    let has_cli = builder.get_config_value(&UseAzureCli).is_some_and(|flag| flag != "false");
    let is_whole = has(AccessKey) || has(SasKey) || has(Token) || has_client || has_cli;
    match LOGIN_VARIABLES.iter().find(|name| !is_whole && variable(name).is_some()) {
        Some(name) => Err(Error::unsupported(format!(
            "{name} is set, but the variables give no login that is supported: \
             AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN, or AZURE_CLIENT_ID and \
             AZURE_TENANT_ID with AZURE_CLIENT_SECRET or AZURE_FEDERATED_TOKEN_FILE"
        ))),
        None => Ok(builder),
    }
}
