//! One connection to a broker, on which one request at a time is made.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::{BufMut, BytesMut};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::sasl::Login;
use super::wire::{Answer, Request, check};
use crate::sync::outage;

pub(super) const FETCH: i16 = 1;
pub(super) const METADATA: i16 = 3;
const API_VERSIONS: i16 = 18;
/// The first that can carry Zstandard.
pub(super) const OLDEST_FETCH: i16 = 10;
/// An answer is what was asked for, or else one batch. The first bytes of TLS or HTTP read as more.
const LARGEST_ANSWER: usize = 300 << 20;

/// How to reach a broker.
#[derive(Clone)]
pub(crate) struct Access {
    pub tls: Option<Arc<rustls::ClientConfig>>,
    pub login: Option<Login>,
    pub client_id: String,
    pub timeout: Duration,
}

trait Socket: AsyncRead + AsyncWrite + Unpin + Send + Sync {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Socket for T {}

pub(super) struct Connection {
    socket: Box<dyn Socket>,
    address: String,
    access: Access,
    /// The newest version of each request that the broker knows.
    versions: Vec<(i16, i16)>,
}

impl Connection {
    /// `address` is `host:port`.
    pub(super) async fn open(address: &str, access: &Access) -> Result<Self> {
        let socket = within(access.timeout, socket(address, access)).await;
        let socket = socket.map_err(|error| broken(address, error))?;
        let mut connection =
            Self { socket, address: address.into(), access: access.clone(), versions: Vec::new() };
        let hint = "is 'properties.security.protocol' that of this listener?";
        let answer = connection.call(&Request::new(API_VERSIONS, 0, false)).await;
        let mut answer = answer.map_err(|error| outage(anyhow!("{error:#}; {hint}")))?;
        check(answer.i16()?, || "the first request".into())?;
        connection.versions = answer.each(|api| {
            let (key, _oldest, newest) = (api.i16()?, api.i16()?, api.i16()?);
            Ok((key, newest))
        })?;
        ensure!(connection.knows(FETCH, OLDEST_FETCH), "Kafka at {address} is older than 2.1");
        if let Some(login) = &access.login {
            login.log_in(&mut connection).await?;
        }
        Ok(connection)
    }

    pub(super) fn knows(&self, api: i16, version: i16) -> bool {
        self.versions.iter().any(|(key, newest)| *key == api && *newest >= version)
    }

    /// After an error, or if the call is dropped, the connection must not be used again.
    pub(super) async fn call(&mut self, request: &Request) -> Result<Answer> {
        let mut frame = Request::new(request.api, request.version, false);
        frame.body.put_i16(request.api);
        frame.body.put_i16(request.version);
        // The number that would match an answer to its request.
        frame.i32(0).text(&self.access.client_id).is_flexible = request.is_flexible;
        frame.end().raw(&request.body);
        let frame = [&(frame.body.len() as i32).to_be_bytes()[..], &frame.body].concat();

        let (socket, patience) = (&mut self.socket, self.access.timeout);
        let exchange = async {
            within(patience, socket.write_all(&frame)).await?;
            within(patience, socket.flush()).await?;
            let length = within(patience, socket.read_u32()).await? as usize;
            if length > LARGEST_ANSWER {
                return Err(io::Error::other("its answer is not of Kafka's protocol"));
            }
            let mut body = BytesMut::with_capacity(length).limit(length);
            while body.has_remaining_mut() {
                if within(patience, socket.read_buf(&mut body)).await? == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            Ok(body.into_inner().freeze())
        };
        let rest = exchange.await.map_err(|error| broken(&self.address, error))?;
        let mut answer = Answer { rest, is_flexible: request.is_flexible };
        answer.i32().and_then(|_| answer.end()).context("it is not a Kafka broker")?;
        Ok(answer)
    }
}

async fn socket(address: &str, access: &Access) -> io::Result<Box<dyn Socket>> {
    let plain = TcpStream::connect(address).await?;
    plain.set_nodelay(true)?;
    let Some(tls) = &access.tls else { return Ok(Box::new(plain)) };
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
    let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned());
    let name = name.map_err(io::Error::other)?;
    Ok(Box::new(TlsConnector::from(tls.clone()).connect(name, plain).await?))
}

async fn within<T>(time: Duration, call: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(time, call).await.unwrap_or_else(|_| Err(io::Error::other("it does not answer")))
}

fn broken(address: &str, error: io::Error) -> anyhow::Error {
    let cause = match error.kind() {
        io::ErrorKind::UnexpectedEof => "it closed the connection".into(),
        _ => error.to_string(),
    };
    outage(anyhow!("cannot talk to Kafka at {address}: {cause}"))
}
