//! Keeps every read and write within some folders, for a host that confines its users.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, Result};
use crate::secrets::masked_location;

/// The storage option that lists the only folders and URLs that may be reached, as a JSON array.
pub const ALLOWED_DIRECTORIES: &str = "allowed-directories";

/// Each ends in a slash.
#[derive(Debug)]
pub(super) struct Fence(Vec<String>);

impl Fence {
    pub(super) fn of(options: &BTreeMap<String, String>) -> Result<Option<Self>> {
        let Some(list) = options.get(ALLOWED_DIRECTORIES) else { return Ok(None) };
        let folders: Vec<String> = serde_json::from_str(list).map_err(|error| {
            Error::invalid(format!("'{ALLOWED_DIRECTORIES}' is a JSON array of texts: {error}"))
        })?;
        Ok(Some(Self(folders.iter().map(|folder| resolved(folder)).collect())))
    }

    pub(super) fn check(&self, location: &str) -> Result<()> {
        let path = resolved(location);
        if self.0.iter().any(|folder| path.starts_with(folder)) && !path.contains("/../") {
            return Ok(());
        }
        let message = format!("{} is outside the allowed directories", masked_location(location));
        Err(Error::new(ErrorKind::Forbidden, message))
    }
}

/// With a slash at the end. A local path has its links followed, as far as it exists.
fn resolved(location: &str) -> String {
    let real = |path: PathBuf| {
        let real =
            |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
        path.ancestors().find_map(real)
    };
    let local = std::path::absolute(location).ok().filter(|_| !location.contains("://"));
    let path = local.and_then(real).map_or(location.into(), |path| path.display().to_string());
    format!("{}/", path.trim_end_matches('/'))
}
