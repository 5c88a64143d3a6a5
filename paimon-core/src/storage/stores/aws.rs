//! What AWS's variables and profiles say, as AWS's own library reads them.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileSet};
use aws_config::provider_config::ProviderConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{Region, imds};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_runtime::env_config::EnvConfigValue;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::{Builder, Connector};
use futures::FutureExt;
use object_store::CredentialProvider;
use object_store::aws::{AwsCredential, AwsCredentialProvider};
use tokio::sync::Mutex;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::variable;
use crate::error::{Error, Result, suggestion};

type Cause = Box<dyn std::error::Error + Send + Sync>;

const DEFAULT_PROFILE: &str = "default";
/// A profile with one of these says who the user is.
const IDENTITY_SETTINGS: &str = "aws_access_key_id aws_secret_access_key aws_session_token \
    credential_process credential_source login_session role_arn source_profile sso_account_id \
    sso_role_name sso_session sso_start_url web_identity_token_file";
/// The library passes over the first variable of a pair if it lacks the second.
const PAIRS: [(&str, &str); 3] = [
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ("AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
];
/// Keys are renewed this long before they expire.
const MARGIN: Duration = Duration::from_secs(5 * 60);
/// Keys with no expiry are read again after this long, since a tool may rewrite their file.
const UNDATED_LIFE: Duration = Duration::from_secs(15 * 60);

/// The profiles of the config and credentials files, with the user's chosen.
pub(super) struct Profiles(ProfileSet);

impl Profiles {
    pub(super) fn load() -> Result<Self> {
        let name = variable("AWS_PROFILE").or_else(|| variable("AWS_DEFAULT_PROFILE"));
        let name = name.unwrap_or_else(|| DEFAULT_PROFILE.to_owned());
        let (disk, variables, files) = Default::default();
        // It reads local files, and never waits.
        let loaded =
            aws_config::profile::load(&disk, &variables, &files, Some(name.clone().into()))
                .now_or_never()
                .ok_or_else(|| Error::internal("AWS's profiles did not load at once"))?;
        let profiles =
            loaded.map_err(|error| Error::invalid(format!("AWS: {}", causes(&error))))?;
        if name != DEFAULT_PROFILE && profiles.get_profile(&name).is_none() {
            let hint = suggestion(&name, profiles.profiles());
            return Err(Error::invalid(format!(
                "the AWS profile `{name}` is in neither the config nor the credentials file{hint}"
            )));
        }
        Ok(Self(profiles))
    }

    pub(super) fn region(&self) -> Option<String> {
        let of_profile = || self.0.get("region").map(str::to_owned);
        variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION")).or_else(of_profile)
    }

    pub(super) fn endpoint(&self) -> Option<String> {
        let (variables, profiles) = (Default::default(), Some(&self.0));
        let find = |name, setting, profiles| {
            let value = EnvConfigValue::new().env(name).profile(setting).service_id("S3");
            value.load(&variables, profiles).map(|(value, _)| value.into_owned())
        };
        let ignores = find(
            "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
            "ignore_configured_endpoint_urls",
            profiles,
        );
        find("AWS_ENDPOINT_URL", "endpoint_url", None)
            .or_else(|| variable("AWS_ENDPOINT"))
            .or_else(|| find("AWS_ENDPOINT_URL", "endpoint_url", profiles))
            .filter(|_| !ignores.is_some_and(|flag| flag.eq_ignore_ascii_case("true")))
    }

    /// Sends no request: keys are fetched when they are first needed.
    pub(super) fn credentials(&self, region: &str) -> Result<AwsCredentialProvider> {
        let is_set = |name: &str| variable(name).is_some();
        if let Some((set, unset)) = PAIRS.iter().find(|(one, other)| is_set(one) && !is_set(other))
        {
            return Err(Error::invalid(format!("{set} is set, but {unset} is not")));
        }
        let source = if is_set("AWS_ACCESS_KEY_ID") {
            Source::Variables
        } else if IDENTITY_SETTINGS.split(' ').any(|setting| self.0.get(setting).is_some()) {
            Source::Profile
        } else {
            Source::Machine
        };
        let (profile, region) = (self.0.selected_profile().into(), Region::new(region.to_owned()));
        Ok(Arc::new(Keys { source, profile, region, current: Mutex::default() }))
    }
}

/// One source is chosen and no other is tried. AWS's whole chain would go on from a profile that is
/// faulty to the machine's role.
#[derive(Debug, Clone, Copy)]
enum Source {
    Variables,
    Profile,
    /// A web identity, or the role of the container or the instance.
    Machine,
}

#[derive(Debug)]
struct Keys {
    source: Source,
    profile: String,
    region: Region,
    current: Mutex<Option<Lease>>,
}

#[derive(Debug)]
struct Lease {
    keys: Arc<AwsCredential>,
    renewal: SystemTime,
    expiry: SystemTime,
}

#[async_trait]
impl CredentialProvider for Keys {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        if let Some(lease) = current.as_ref().filter(|lease| SystemTime::now() < lease.renewal) {
            return Ok(lease.keys.clone());
        }
        // The library logs each failure that it returns, with the server's whole reply.
        let fetched = self.fetch().with_subscriber(NoSubscriber::default()).await;
        let (keys, expiry) = match (fetched, current.take()) {
            (Ok(new), _) => {
                let keys = AwsCredential {
                    key_id: new.access_key_id().to_owned(),
                    secret_key: new.secret_access_key().to_owned(),
                    token: new.session_token().map(str::to_owned),
                };
                (Arc::new(keys), new.expiry().unwrap_or_else(|| SystemTime::now() + UNDATED_LIFE))
            }
            (Err(_), Some(old)) if SystemTime::now() < old.expiry => (old.keys, old.expiry),
            (Err(cause), _) => return Err(self.failure(&*cause)),
        };
        let now = SystemTime::now();
        let left = expiry.duration_since(now).unwrap_or_default();
        let renewal = now + left.saturating_sub(MARGIN).max(left / 2);
        *current = Some(Lease { keys: keys.clone(), renewal, expiry });
        Ok(keys)
    }
}

impl Keys {
    /// Each provider is new, because one that has failed once no longer says why.
    async fn fetch(&self) -> Result<Credentials, Cause> {
        let keys = match self.source {
            Source::Variables => {
                EnvironmentVariableCredentialsProvider::new().provide_credentials().await
            }
            Source::Profile => {
                let builder = ProfileFileCredentialsProvider::builder().configure(&self.config());
                builder.profile_name(&self.profile).build().provide_credentials().await
            }
            Source::Machine => {
                let config = self.config();
                let mut instance = imds::Client::builder().configure(&config);
                if let Some(endpoint) = variable("AWS_METADATA_ENDPOINT") {
                    instance = instance.endpoint(endpoint)?;
                }
                let builder = DefaultCredentialsChain::builder()
                    .configure(config)
                    .profile_name(&self.profile)
                    .region(self.region.clone())
                    .imds_client(instance.build());
                builder.build().await.provide_credentials().await
            }
        };
        Ok(keys?)
    }

    fn config(&self) -> ProviderConfig {
        // The builder's plainer methods pass over `HTTPS_PROXY`, which the store's client follows.
        let client = Builder::new().build_with_connector_fn(|settings, components| {
            let mut connector = Connector::builder()
                .tls_provider(Provider::Rustls(CryptoMode::Ring))
                .proxy_config(ProxyConfig::from_env());
            connector.set_connector_settings(settings.cloned());
            connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
            connector.build()
        });
        let timeouts = TimeoutConfig::builder().operation_attempt_timeout(Duration::from_secs(20));
        ProviderConfig::without_region()
            .with_region(Some(self.region.clone()))
            .with_http_client(client)
            .with_timeout_config(timeouts.build())
    }

    fn failure(&self, cause: &(dyn std::error::Error + 'static)) -> object_store::Error {
        let what = match self.source {
            Source::Variables => "the AWS_* variables give no keys".to_owned(),
            Source::Profile => format!("the AWS profile `{}` gives no keys", self.profile),
            Source::Machine => {
                "there are no keys in 's3.access-key' and 's3.secret-key', the AWS_* \
                                variables or a profile, and the machine's role gives none"
                    .to_owned()
            }
        };
        // The outermost cause only names a kind of failure.
        let why = causes(cause.source().unwrap_or(cause));
        object_store::Error::Generic { store: "S3", source: format!("{what}: {why}").into() }
    }
}

fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}
