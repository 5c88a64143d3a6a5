//! Thrift calls to a Hive Metastore. Each is one that releases 2.3 to 4 all have.

use std::fmt::Debug;
use std::time::Duration;

use hive_metastore::{ThriftHiveMetastoreClient as Thrift, ThriftHiveMetastoreClientBuilder};
use volo_thrift::codec::default::DefaultMakeCodec;
use volo_thrift::{ClientError, MaybeException};

use crate::error::{Error, ErrorKind, Result};
use crate::runtime::on_io;

#[derive(Clone)]
pub(super) struct Client {
    thrift: Thrift,
    endpoint: String,
}

impl Client {
    /// Takes the first of the comma-separated servers that answers.
    pub(super) async fn connect(uris: &str) -> Result<Self> {
        let mut failure = Error::invalid("'uri' must be thrift://HOST:PORT");
        for uri in uris.split(',').map(str::trim) {
            let Some(host) = uri.strip_prefix("thrift://") else { return Err(failure) };
            let (host, endpoint) = (host.trim_end_matches('/').to_owned(), uri.to_owned());
            let connected = on_io(async move {
                let reach = tokio::net::TcpStream::connect(host);
                let stream = tokio::time::timeout(Duration::from_secs(10), reach).await;
                let stream = stream.unwrap_or_else(|elapsed| Err(elapsed.into()));
                let address = stream.and_then(|stream| stream.peer_addr());
                let address = address
                    .map_err(|e| Error::storage(format!("the metastore at {endpoint}: {e}")))?;
                let thrift = ThriftHiveMetastoreClientBuilder::new("hms")
                    .address(address)
                    .connect_timeout(Some(Duration::from_secs(10)))
                    .read_write_timeout(Some(Duration::from_secs(120)))
                    .rpc_timeout(Some(Duration::from_secs(120)))
                    .make_codec(DefaultMakeCodec::buffered())
                    .build();
                Ok(Self { thrift, endpoint })
            });
            match connected.await {
                Ok(client) => return Ok(client),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    pub(super) async fn call<T, E, F>(&self, request: impl FnOnce(Thrift) -> F) -> Result<T>
    where
        T: Send + 'static,
        E: Debug,
        F: Future<Output = Result<MaybeException<T, E>, ClientError>> + Send + 'static,
    {
        let request = request(self.thrift.clone());
        let answer = on_io(async move {
            match request.await.map_err(|error| Error::storage(error.to_string()))? {
                MaybeException::Ok(value) => Ok(value),
                MaybeException::Exception(exception) => Err(refusal(&format!("{exception:?}"))),
            }
        });
        answer
            .await
            .map_err(|error| error.within(format_args!("the metastore at {}", self.endpoint)))
    }
}

/// Each call has an exception type of its own, and they share no trait but `Debug`.
fn refusal(exception: &str) -> Error {
    let (name, rest) = exception.split_once(" {").unwrap_or((exception, ""));
    let kind = match name.rsplit('(').next().unwrap_or(name) {
        "NoSuchObjectException" | "UnknownDbException" => ErrorKind::NotFound,
        "AlreadyExistsException" => ErrorKind::AlreadyExists,
        "InvalidObjectException" | "InvalidOperationException" => ErrorKind::InvalidInput,
        _ => ErrorKind::Storage,
    };
    let message = rest.split_once('"').and_then(|(_, rest)| rest.rsplit_once('"'));
    Error::new(kind, message.map_or(exception, |(message, _)| message))
}

pub(super) fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

impl Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.endpoint)
    }
}
