//! A file of the user's, which appears whole or not at all.

use std::collections::BTreeMap;

use super::{Scratch, Storage, Upload};
use crate::error::{Error, Result};

/// A file that takes the place of any other of its name, once it is finished.
pub struct NewFile {
    folder: Storage,
    name: String,
    /// On a disk, the hidden name under which it grows. Other stores hide an upload themselves.
    staged: Option<String>,
    upload: Upload,
    scratch: Scratch,
}

impl NewFile {
    /// `location` is a path or a URL, and `storage` is as for [`Table::open`](crate::Table::open).
    pub async fn create(location: &str, storage: &BTreeMap<String, String>) -> Result<Self> {
        let place = Storage::connect(location, storage)?;
        let is_folder = place.is_local() && place.is_folder().await?;
        let Some((folder, name)) = place.parent().filter(|_| !is_folder) else {
            return Err(Error::invalid(format!("{place:?} is a folder, not a file")));
        };
        let scratch = Scratch::new(&folder);
        let staged =
            folder.is_local().then(|| scratch.track(format!(".{}.tmp", folder.ambient().uuid())));
        let upload = Upload::new(&folder, staged.clone().unwrap_or_else(|| name.clone()));
        Ok(Self { folder, name, staged, upload, scratch })
    }

    /// Adds to the end.
    pub async fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.upload.write(bytes.into()).await
    }

    /// Makes the file durable and visible.
    pub async fn finish(self) -> Result<()> {
        let Self { folder, name, staged, upload, scratch } = self;
        let finished: Result<()> = async {
            upload.finish().await?.await?;
            match &staged {
                Some(staged) => folder.rename(staged, &name).await,
                None => Ok(()),
            }
        }
        .await;
        scratch.discard().await;
        finished
    }

    /// Removes what was written. Dropping does so too, unless the process ends first.
    pub async fn abort(self) {
        self.upload.abort().await;
        self.scratch.discard().await;
    }
}
