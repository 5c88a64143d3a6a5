//! Turns a store's failure into a message.

use std::fmt;

use crate::error::Error;

pub(super) fn failure(action: &str, location: &str, cause: &dyn fmt::Display) -> Error {
    let cause = cause.to_string();
    let cause = cause.strip_prefix("Generic disk error: ").unwrap_or(&cause);
    Error::storage(format!("cannot {action} {location}: {}", with_reply_cut(cause)))
}

/// Keeps the code and the message of an object store's reply. Its other fields repeat the request,
/// with the access key and the session token.
fn with_reply_cut(cause: &str) -> String {
    let Some((request, reply)) = cause.split_once("<Error>") else { return cause.to_owned() };
    let request = request.split("<?xml").next().unwrap_or(request);
    let field = |name| reply.split_once(&format!("<{name}>"))?.1.split(['<', '\n']).next();
    let fields = Vec::from_iter(["Code", "Message"].into_iter().filter_map(field));
    format!("{request}{}", fields.join(": "))
}
