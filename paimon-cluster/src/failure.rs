//! Carries core's errors from an executor to the client, through Ballista's text messages.

use datafusion::error::DataFusionError;
use paimon_core::{Error, ErrorKind};
use url::form_urlencoded;

const MARK: &str = "paimon-error:";
const KINDS: [ErrorKind; 6] = [
    ErrorKind::NotFound,
    ErrorKind::InvalidInput,
    ErrorKind::Unsupported,
    ErrorKind::Conflict,
    ErrorKind::Corrupt,
    ErrorKind::Storage,
];

/// In a form that no quoting on the way changes.
pub(super) fn for_client(error: Error) -> DataFusionError {
    tracing::warn!("{error}");
    let message = String::from_iter(form_urlencoded::byte_serialize(error.to_string().as_bytes()));
    DataFusionError::Execution(format!("{MARK}{:?}={message};", error.kind()))
}

/// The cluster commits nothing, so no failure there leaves an outcome unknown.
pub(super) fn from_cluster(error: &DataFusionError) -> Error {
    let text = error.strip_backtrace();
    let marked = text.split_once(MARK).and_then(|(_, rest)| rest.split(';').next());
    let Some((kind, message)) =
        marked.and_then(|pair| form_urlencoded::parse(pair.as_bytes()).next())
    else {
        return Error::new(ErrorKind::Storage, format!("the cluster failed: {text}"));
    };
    let kind = KINDS.into_iter().find(|known| format!("{known:?}") == kind);
    Error::new(kind.unwrap_or(ErrorKind::Internal), message)
}

pub(super) fn into_core(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(inner) => inner.downcast_ref().cloned(),
        _ => None,
    }
    .unwrap_or_else(|| from_cluster(&error))
}
