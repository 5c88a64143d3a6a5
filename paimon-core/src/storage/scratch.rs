//! Tracks files that are written but not committed, so that a failure leaves none behind.

use parking_lot::Mutex;

use super::{FileNames, Storage};
use crate::runtime::on_io;

/// Dropping it deletes the files that it still tracks.
#[derive(Debug)]
pub(crate) struct Scratch {
    storage: Storage,
    names: FileNames,
    paths: Mutex<Vec<String>>,
}

impl Scratch {
    pub(crate) fn new(storage: &Storage) -> Self {
        let names = FileNames::new(storage.ambient());
        Self { storage: storage.clone(), names, paths: Mutex::default() }
    }

    /// The name and the path of a new file.
    pub(crate) fn new_file(&self, folder: &str, prefix: &str, suffix: &str) -> (String, String) {
        let name = self.names.next(prefix) + suffix;
        let path = self.track(format!("{folder}/{name}"));
        (name, path)
    }

    /// For a new file that is named after another.
    pub(crate) fn track(&self, path: String) -> String {
        self.paths.lock().push(path.clone());
        path
    }

    /// Stops tracking the files so far. Call it before a commit may come to refer to them.
    pub(crate) fn release(&self) -> Vec<String> {
        std::mem::take(&mut self.paths.lock())
    }

    pub(crate) async fn discard(&self) {
        self.storage.discard(self.release()).await;
    }

    /// Goes on tracking the files whose names pass.
    pub(crate) async fn discard_except(&self, is_used: impl Fn(&str) -> bool) {
        let is_unused = |path: &mut String| !path.rsplit('/').next().is_some_and(&is_used);
        let unused = self.paths.lock().extract_if(.., is_unused).collect();
        self.storage.discard(unused).await;
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let (storage, paths) = (self.storage.clone(), self.release());
        if !paths.is_empty() {
            on_io(async move { storage.delete(&paths).await }).detach();
        }
    }
}
