//! Listings that tell whether a file has changed, so that it need not be read again.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::UNIX_EPOCH;

use futures::TryStreamExt;
use twox_hash::XxHash64;

use super::{Storage, failure};
use crate::error::Result;

/// By path from the folder that was listed. A file's stamp changes whenever the file is written,
/// and is `None` if it vanished during the listing.
pub(crate) type Stamps = BTreeMap<String, Option<u64>>;

impl Storage {
    /// Every file in a folder and below it.
    pub(crate) async fn list_stamped(&self, folder: &str) -> Result<Stamps> {
        if self.is_local() {
            self.key(folder)?;
            let (path, mut stamps) = (self.locate(folder), Stamps::new());
            walk(path.as_ref(), "", &mut stamps).map_err(|error| failure("list", &path, &error))?;
            return Ok(stamps);
        }
        let listing = self.spawn(folder, "list", |store, key| async move {
            let objects: Vec<_> = store.list(Some(&key)).try_collect().await?;
            let stamped = objects.into_iter().filter_map(|object| {
                let path = object_store::path::Path::from_iter(object.location.prefix_match(&key)?);
                let version = XxHash64::oneshot(0, object.e_tag.unwrap_or_default().as_bytes());
                let modified = object.last_modified.timestamp_micros() as u64;
                Some((path.into(), Some(stamp([object.size, modified, version]))))
            });
            Ok(stamped.collect())
        });
        listing.await
    }
}

/// The store's own listing drops the files that vanish, and so can hide one that was renamed.
fn walk(folder: &Path, prefix: &str, stamps: &mut Stamps) -> io::Result<()> {
    let is_gone =
        |e: &io::Error| matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
    let entries = match std::fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>)
    {
        Err(error) if is_gone(&error) => return Ok(()),
        other => other?,
    };
    for entry in entries {
        let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
        let followed = |found: std::fs::Metadata| match found.is_symlink() {
            true => entry.path().metadata(),
            false => Ok(found),
        };
        match entry.metadata().and_then(followed) {
            Ok(found) if found.is_dir() => walk(&entry.path(), &format!("{path}/"), stamps)?,
            Ok(found) => {
                let modified = found.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
                #[cfg(unix)]
                let version = std::os::unix::fs::MetadataExt::ino(&found);
                #[cfg(not(unix))]
                let version = 0;
                stamps
                    .insert(path, Some(stamp([found.len(), modified.as_nanos() as u64, version])));
            }
            Err(error) if is_gone(&error) => drop(stamps.insert(path, None)),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn stamp(parts: [u64; 3]) -> u64 {
    XxHash64::oneshot(0, parts.map(u64::to_le_bytes).as_flattened())
}
