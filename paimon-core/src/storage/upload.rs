//! Writes a new file as its contents are produced.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::{MultipartUpload, ObjectStoreExt, PutPayload};

use super::{Medium, Storage};
use crate::error::Result;
use crate::runtime::{Task, on_io};

/// Above the 5 MiB that S3 asks of every part but the last.
const PART_SIZE: usize = 6 << 20;
const PARTS_AT_ONCE: usize = 4;

/// A small file goes out in one request, and a large one in parts, while more is produced.
pub(crate) struct Upload {
    storage: Storage,
    path: String,
    unsent: Vec<Bytes>,
    sending: Option<Task<Box<dyn MultipartUpload>>>,
}

impl Upload {
    pub(crate) fn new(storage: &Storage, path: String) -> Self {
        Self { storage: storage.clone(), path, unsent: Vec::new(), sending: None }
    }

    pub(crate) async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.unsent.push(bytes);
        if self.unsent.iter().map(Bytes::len).sum::<usize>() >= PART_SIZE {
            self.sending = Some(self.send(false).await?);
        }
        Ok(())
    }

    /// Sends the rest. The file is durable once the task ends.
    pub(crate) async fn finish(mut self) -> Result<Task<()>> {
        if self.sending.is_none() {
            return Ok(self.storage.write_new(&self.path, self.unsent.concat().into()));
        }
        let completed = self.send(true).await?;
        Ok(on_io(async { completed.await.map(drop) }))
    }

    /// Unlike dropping, this waits until the parts are gone.
    pub(crate) async fn abort(mut self) {
        if let Some(aborting) = self.start_aborting() {
            let _ = aborting.await;
        }
    }

    fn start_aborting(&mut self) -> Option<Task<bool>> {
        let sending = self.sending.take()?;
        Some(on_io(async { Ok(sending.await?.abort().await.is_ok()) }))
    }

    async fn send(&mut self, is_last: bool) -> Result<Task<Box<dyn MultipartUpload>>> {
        let begun = match self.sending.take() {
            Some(previous) => Some(previous.await?),
            None => None,
        };
        let parts = self.take_parts(is_last);
        Ok(self.storage.spawn(&self.path, "write", move |store, key| async move {
            let mut upload = match begun {
                Some(upload) => upload,
                None => store.put_multipart(&key).await?,
            };
            let requests = Vec::from_iter(parts.into_iter().map(|part| upload.put_part(part)));
            let requests = futures::stream::iter(requests).buffer_unordered(PARTS_AT_ONCE);
            let mut sent = requests.try_collect::<()>().await;
            if is_last && sent.is_ok() {
                sent = upload.complete().await.map(drop);
            }
            if sent.is_err() {
                let _ = upload.abort().await;
            }
            sent.map(|()| upload)
        }))
    }

    /// Cloudflare's R2 takes an upload only if all parts but the last have one size.
    fn take_parts(&mut self, is_last: bool) -> Vec<PutPayload> {
        let is_cut = matches!(self.storage.backend.store.medium, Medium::Objects);
        let size = if is_cut { PART_SIZE } else { usize::MAX };
        let (mut parts, mut room) = (Vec::new(), size);
        for mut bytes in std::mem::take(&mut self.unsent) {
            while bytes.len() >= room {
                self.unsent.push(bytes.split_to(room));
                parts.push(self.unsent.drain(..).collect());
                room = size;
            }
            room -= bytes.len();
            self.unsent.push(bytes);
        }
        if room < size && (is_last || !is_cut) {
            parts.push(self.unsent.drain(..).collect());
        }
        parts
    }
}

impl Drop for Upload {
    /// An object store charges for the parts of an upload until it is aborted.
    fn drop(&mut self) {
        if let Some(aborting) = self.start_aborting() {
            aborting.detach();
        }
    }
}
