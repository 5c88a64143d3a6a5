//! A web service that answers in JSON: a schema registry, or an issuer of tokens.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use percent_encoding::percent_decode_str;
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;

use crate::sync::outage;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Endpoint {
    client: Client,
    /// Without a login, so that it can be shown.
    url: Url,
    pub user_and_password: Option<(String, String)>,
    pub token: Option<String>,
}

impl Endpoint {
    /// `key` is the setting that gave the URL.
    pub(super) fn new(key: &str, url: &str, tls: Option<rustls::ClientConfig>) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.with_context(|| format!("'{key}' must be an http:// or https:// URL"))?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user_and_password = url.password().map(|it| (decoded(url.username()), decoded(it)));
        _ = (url.set_username(""), url.set_password(None));
        let mut client = Client::builder().timeout(TIMEOUT);
        if let Some(tls) = tls {
            client = client.use_preconfigured_tls(tls);
        }
        Ok(Self { client: client.build()?, url, user_and_password, token: None })
    }

    /// The inner error says that there is no such thing.
    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Result<T>> {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{path}", self.url.path().trim_end_matches('/')));
        self.send(self.client.get(url.clone()), &url).await
    }

    pub(super) async fn post<T: DeserializeOwned>(&self, form: &[(&str, &str)]) -> Result<T> {
        self.send(self.client.post(self.url.clone()).form(form), &self.url).await?
    }

    async fn send<T: DeserializeOwned>(
        &self,
        mut request: RequestBuilder,
        url: &Url,
    ) -> Result<Result<T>> {
        if let Some((user, password)) = &self.user_and_password {
            request = request.basic_auth(user, Some(password));
        }
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let url = paimon_core::masked_location(url.as_str());
        let failed = |error: reqwest::Error| {
            let error = anyhow::Error::from(error.without_url());
            outage(anyhow!("cannot reach {url}: {}", error.root_cause()))
        };
        let answer = request.send().await.map_err(failed)?;
        let status = answer.status();
        if !status.is_success() {
            let error = anyhow!("{url} answers {status}");
            if status == StatusCode::NOT_FOUND {
                return Ok(Err(error));
            }
            let may_pass = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
            return Err(if may_pass { outage(error) } else { error });
        }
        let body = answer.bytes().await.map_err(failed)?;
        // The parser's message could quote a token.
        serde_json::from_slice(&body)
            .map(Ok)
            .map_err(|_| anyhow!("{url} gives an unexpected answer"))
    }
}
