//! Tells the failures that pass from those that do not, and words them.

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Result, anyhow};
use mysql_async::{DriverError, Error, IoError};

use crate::sync::outage;

pub(super) const LOG_UNREADABLE: u16 = 1236;
pub(super) const TABLE_DENIED: [u16; 3] = [1044, 1142, 1143];
pub(super) const NO_SUCH_TABLE: [u16; 2] = [1049, 1146];
/// Too many connections, a shutdown, a broken or killed connection, a lock, a time limit.
const PASSING: [u16; 15] =
    [1040, 1053, 1152, 1158, 1159, 1160, 1161, 1203, 1205, 1213, 1226, 1317, 1927, 3032, 4031];

/// The server's answer to what it will not do.
#[derive(Debug)]
struct Refusal {
    code: u16,
    message: String,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} (error {})", self.message, self.code)
    }
}

impl std::error::Error for Refusal {}

pub(super) fn has_code(error: &anyhow::Error, codes: &[u16]) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| codes.contains(&refusal.code))
}

pub(super) trait Explained<T> {
    fn explained(self) -> Result<T>;
}

impl<T> Explained<T> for mysql_async::Result<T> {
    #[inline]
    fn explained(self) -> Result<T> {
        self.map_err(explain)
    }
}

fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Server(error) => {
            let refusal = anyhow!(Refusal { code: error.code, message: error.message });
            if PASSING.contains(&error.code) { outage(refusal) } else { refusal }
        }
        // This is how a certificate is refused.
        Error::Io(IoError::Io(error)) if error.kind() == ErrorKind::InvalidData => {
            anyhow!("{error}")
        }
        Error::Io(IoError::Io(error)) if error.kind() == ErrorKind::UnexpectedEof => {
            outage(anyhow!("the server has closed the connection"))
        }
        Error::Io(IoError::Io(error)) => outage(anyhow!("{error}")),
        Error::Io(error) => anyhow!("{error}"),
        Error::Driver(error @ (DriverError::ConnectionClosed | DriverError::PacketOutOfOrder)) => {
            outage(anyhow!("{error}"))
        }
        Error::Driver(DriverError::NoClientSslFlagFromServer) => {
            anyhow!("the server has no TLS, which this ssl-mode needs")
        }
        Error::Driver(DriverError::CleartextPluginDisabled) => {
            anyhow!("this user's login needs the setting enable-cleartext-plugin=true")
        }
        Error::Driver(error) => anyhow!("{error}"),
        other => anyhow!("{other}"),
    }
}

/// For an answer that a living server gives at once.
pub(super) async fn timely<T>(answer: impl Future<Output = T>) -> Result<T> {
    let answer = tokio::time::timeout(Duration::from_secs(30), answer).await;
    answer.map_err(|_| outage(anyhow!("the server has not answered for 30 seconds")))
}

/// The log cannot be read on from the lake's position, for this reason.
#[derive(Debug)]
pub(super) struct Lost(pub String);

impl std::fmt::Display for Lost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Lost {}
