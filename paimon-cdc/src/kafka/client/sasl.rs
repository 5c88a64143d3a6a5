//! Logs in to a broker.

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use rsasl::prelude::{Mechname, SASLClient, SASLConfig};
use serde::Deserialize;

use super::connection::Connection;
use super::wire::Request;
use crate::kafka::http::Endpoint;

const HANDSHAKE: i16 = 17;
const AUTHENTICATE: i16 = 36;
const NO_SUCH_MECHANISM: i16 = 33;

#[derive(Clone)]
pub(crate) enum Login {
    /// `PLAIN` or one of the two `SCRAM`s.
    Password { mechanism: String, user: String, password: String },
    /// `OAUTHBEARER`, with a token from OAuth's grant for client credentials.
    Token { issuer: Endpoint, scope: Option<String>, extensions: Vec<(String, String)> },
}

impl Login {
    pub(super) async fn log_in(&self, connection: &mut Connection) -> Result<()> {
        match self {
            Self::Password { mechanism, user, password } => {
                choose(connection, mechanism).await?;
                let failed = || format!("cannot log in to Kafka by {mechanism}");
                let config = SASLConfig::with_credentials(None, user.clone(), password.clone());
                let name = Mechname::parse(mechanism.as_bytes()).with_context(failed)?;
                let session =
                    SASLClient::new(config.with_context(failed)?).start_suggested(&[name]);
                let (mut session, mut challenge) = (session.with_context(failed)?, None::<Bytes>);
                loop {
                    let mut message = Vec::new();
                    let state = session.step(challenge.as_deref(), &mut message);
                    let state = state.with_context(failed)?;
                    if state.has_sent_message() {
                        challenge = Some(send(connection, &message).await?);
                    }
                    if state.is_finished() {
                        return Ok(());
                    }
                }
            }
            Self::Token { issuer, scope, extensions } => {
                let mut message = format!("n,,\x01auth=Bearer {}\x01", token(issuer, scope).await?);
                message.extend(extensions.iter().map(|(key, value)| format!("{key}={value}\x01")));
                choose(connection, "OAUTHBEARER").await?;
                let fault = send(connection, format!("{message}\x01").as_bytes()).await?;
                let fault = String::from_utf8_lossy(&fault);
                ensure!(fault.is_empty(), "Kafka refused the token: {fault}");
                Ok(())
            }
        }
    }
}

async fn token(issuer: &Endpoint, scope: &Option<String>) -> Result<String> {
    #[derive(Deserialize)]
    struct Grant {
        access_token: String,
    }
    let mut form = vec![("grant_type", "client_credentials")];
    form.extend(scope.as_deref().map(|scope| ("scope", scope)));
    Ok(issuer.post::<Grant>(&form).await?.access_token)
}

async fn choose(connection: &mut Connection, mechanism: &str) -> Result<()> {
    let mut answer = connection.call(Request::new(HANDSHAKE, 1, false).text(mechanism)).await?;
    match answer.i16()? {
        0 => Ok(()),
        NO_SUCH_MECHANISM => Err(anyhow!(
            "Kafka does not take {mechanism}; set 'properties.sasl.mechanism' to one of: {}",
            answer.each(|name| name.text())?.join(", ")
        )),
        _ => Err(anyhow!("this listener has no SASL; check 'properties.security.protocol'")),
    }
}

async fn send(connection: &mut Connection, message: &[u8]) -> Result<Bytes> {
    let mut request = Request::new(AUTHENTICATE, 0, false);
    let mut answer = connection.call(request.count(Some(message.len())).raw(message)).await?;
    let (code, why) = (answer.i16()?, answer.text()?);
    ensure!(code == 0, "Kafka refused the login: {why}");
    answer.bytes()
}
