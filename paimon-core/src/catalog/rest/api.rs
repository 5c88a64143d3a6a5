//! Requests to a REST catalog.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::header::{
    AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER,
};
use reqwest::{Client, Method, StatusCode};
use serde_json::Value;
use url::Url;

use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{on_io, sleep};

const PAGE_SIZE: &str = "100";
const TRIES: u32 = 5;
/// A server that asks for a longer wait gets an error instead.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub(super) struct Api {
    client: Client,
    root: Url,
    headers: HeaderMap,
    /// Until when the server has asked to be left alone.
    quiet_until: Arc<Mutex<Instant>>,
    /// What stands between `v1` and each path.
    pub prefix: Option<String>,
}

impl Api {
    pub(super) fn new(uri: &str, token: Option<String>) -> Result<Self> {
        let scheme = if uri.contains("://") { "" } else { "http://" };
        let root = Url::parse(&format!("{scheme}{uri}"))
            .ok()
            .filter(|root| matches!(root.scheme(), "http" | "https") && root.password().is_none());
        let root =
            root.ok_or_else(|| Error::invalid("'uri' must be an HTTP URL with no password"))?;
        let client = Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(180))
            .build()
            .map_err(|error| Error::internal(error.to_string()))?;
        let quiet_until = Arc::new(Mutex::new(Instant::now()));
        let mut api = Self { client, root, headers: HeaderMap::new(), quiet_until, prefix: None };
        let token = token.map(|token| (AUTHORIZATION.to_string(), format!("Bearer {token}")));
        api.add_headers(token.into_iter().collect())?;
        Ok(api)
    }

    pub(super) fn add_headers(&mut self, headers: BTreeMap<String, String>) -> Result<()> {
        for (name, value) in headers {
            let parsed = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) = parsed.ok_or_else(|| {
                Error::invalid(format!("the header '{name}' is not valid in HTTP"))
            })?;
            value.set_sensitive(true);
            self.headers.insert(name, value);
        }
        Ok(())
    }

    pub(super) async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Value> {
        self.send(Method::GET, path, query, None).await
    }

    pub(super) async fn find(&self, path: &[&str]) -> Result<Option<Value>> {
        match self.get(path, &[]).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    /// The names on all pages. The last part of the path is also the field that holds them.
    pub(super) async fn names(&self, path: &[&str]) -> Result<Vec<String>> {
        let (mut names, mut token) = (Vec::new(), None::<String>);
        loop {
            let mut query = vec![("maxResults", PAGE_SIZE)];
            query.extend(token.as_deref().map(|token| ("pageToken", token)));
            let page = match self.get(path, &query).await {
                // The default database exists here before it does on the server.
                Err(error) if error.kind() == ErrorKind::NotFound && path.len() > 1 => break,
                other => other?,
            };
            let found = page[path[path.len() - 1]].as_array().map_or(&[][..], Vec::as_slice);
            names.extend(found.iter().filter_map(Value::as_str).map(str::to_owned));
            let next = page["nextPageToken"].as_str().filter(|next| !next.is_empty());
            if next.is_none() || next == token.as_deref() {
                break;
            }
            token = next.map(str::to_owned);
        }
        Ok(names)
    }

    pub(super) async fn post(&self, path: &[&str], body: Value) -> Result<Value> {
        self.send(Method::POST, path, &[], Some(body)).await
    }

    pub(super) async fn delete(&self, path: &[&str]) -> Result<()> {
        self.send(Method::DELETE, path, &[], None).await.map(drop)
    }

    /// Only after an error of the kind `Storage` may the server have acted.
    async fn send(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<Value>,
    ) -> Result<Value> {
        let blame = |error: Error| error.within(format_args!("the catalog at {}", self.root));
        let mut tries = 1;
        loop {
            let answer = self.exchange(&method, path, query, body.as_ref()).await;
            // A change is repeated only if the server has said that it did not take it.
            let is_turned_away = matches!(answer, Ok((StatusCode::TOO_MANY_REQUESTS, _)));
            match answer.and_then(|(status, body)| interpret(status, &body)) {
                Err(error)
                    if error.kind() == ErrorKind::Storage
                        && (method == Method::GET || is_turned_away)
                        && tries < TRIES =>
                {
                    sleep(Duration::from_millis(50 << tries)).await?;
                    tries += 1;
                }
                other => return other.map_err(blame),
            }
        }
    }

    async fn exchange(
        &self,
        method: &Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<&Value>,
    ) -> Result<(StatusCode, Bytes)> {
        let wait = self.quiet_until.lock().saturating_duration_since(Instant::now());
        if wait > LONGEST_WAIT {
            let seconds = wait.as_secs();
            return Err(Error::storage(format!("it asks for no request in the next {seconds} s")));
        } else if !wait.is_zero() {
            tracing::warn!("the catalog at {} is busy; waiting {wait:.0?}, as it asks", self.root);
            sleep(wait).await?;
        }
        // Java's server decodes each part as a form does, so that a bare `+` would be a space.
        let encode =
            |part: &str| String::from_iter(url::form_urlencoded::byte_serialize(part.as_bytes()));
        let parts = ["v1"].into_iter().chain(self.prefix.as_deref()).chain(path.iter().copied());
        let parts = Vec::from_iter(parts.map(|part| encode(part).replace('+', "%20"))).join("/");
        let mut url = self.root.clone();
        url.set_path(&format!("{}/{parts}", self.root.path().trim_end_matches('/')));
        let mut request =
            self.client.request(method.clone(), url).headers(self.headers.clone()).query(query);
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        }
        let answer = on_io(async move {
            let exchange = async {
                let response = request.send().await?;
                let wait = response.headers().get(RETRY_AFTER).and_then(asked_wait);
                Ok((response.status(), wait, response.bytes().await?))
            };
            exchange.await.map_err(|error: reqwest::Error| Error::storage(root_cause(&error)))
        });
        let (status, wait, body) = answer.await?;
        if let Some(until) = wait.and_then(|wait| Instant::now().checked_add(wait))
            && !status.is_success()
        {
            *self.quiet_until.lock() = until;
        }
        Ok((status, body))
    }
}

/// `Retry-After` holds a number of seconds, or a date.
fn asked_wait(header: &HeaderValue) -> Option<Duration> {
    let text = header.to_str().ok()?.trim();
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let until = chrono::DateTime::parse_from_rfc2822(text).ok()?;
        until.signed_duration_since(chrono::Utc::now()).to_std().ok()
    })
}

fn interpret(status: StatusCode, body: &[u8]) -> Result<Value> {
    let json = if body.is_empty() { Ok(Value::Null) } else { serde_json::from_slice(body) };
    let kind = match status.as_u16() {
        200..300 => return json.map_err(|_| Error::storage("its answer is not JSON")),
        404 => ErrorKind::NotFound,
        409 => ErrorKind::AlreadyExists,
        501 => ErrorKind::Unsupported,
        408 | 429 | 500.. => ErrorKind::Storage,
        _ => ErrorKind::InvalidInput,
    };
    let json = json.unwrap_or_default();
    let hint = if status == 401 { "check the option 'token'" } else { "no reason given" };
    let reason = json["message"].as_str().filter(|_| status != 401).unwrap_or(hint);
    Err(Error::new(kind, format!("{status}: {reason}")))
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

impl std::fmt::Debug for Api {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.root.as_str())
    }
}
