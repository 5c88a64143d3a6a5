//! HDFS, which unlike an object store has folders and renames them atomically.

use std::sync::Arc;

use hdfs_native::{Client, ClientBuilder, HdfsError};
use hdfs_native_object_store::HdfsObjectStore;

use super::{HDFS, Medium, Options, Store};
use crate::error::{Error, Result};
use crate::runtime::io_handle;

const FOLDER_MODE: u32 = 0o755;

/// The operations that `ObjectStore` lacks. Paths are absolute.
#[derive(Clone)]
pub(in crate::storage) struct Folders(Client);

pub(super) fn open(scheme: &str, authority: &str, options: &Options) -> Result<Store> {
    let settings = options.iter().filter_map(|(key, value)| Some((HDFS.name_in(key)?, value)));
    let mut builder = ClientBuilder::new().with_config(settings).with_io_runtime(io_handle()?);
    if let Some(folder) = HDFS.get(options, "conf.dir") {
        if !std::path::Path::new(folder).is_dir() {
            return Err(Error::invalid(format!("'hadoop-conf-dir': there is no folder {folder}")));
        }
        builder = builder.with_config_dir(folder);
    }
    if !authority.is_empty() {
        builder = builder.with_url(format!("{scheme}://{authority}"));
    }
    let client = builder.build();
    let client = client.map_err(|e| Error::invalid(format!("{scheme}://{authority}: {e:?}")))?;
    Ok(Store::new(Arc::new(HdfsObjectStore::new(client.clone())), Medium::Hdfs(Folders(client))))
}

impl Folders {
    pub(in crate::storage) async fn create(&self, path: &str) -> object_store::Result<()> {
        self.0.mkdirs(path, FOLDER_MODE, true).await.map_err(failure)
    }

    pub(in crate::storage) async fn exists(&self, path: &str) -> object_store::Result<bool> {
        match self.0.get_file_info(path).await {
            Err(HdfsError::FileNotFound(_)) => Ok(false),
            other => other.map(|status| status.isdir).map_err(failure),
        }
    }

    pub(in crate::storage) async fn rename(
        &self,
        from: &str,
        to: &str,
    ) -> object_store::Result<()> {
        if let Some((parent, _)) = to.rsplit_once('/').filter(|(parent, _)| !parent.is_empty()) {
            self.create(parent).await?;
        }
        // This replaces an empty folder, and no other.
        self.0.rename(from, to, true).await.map_err(failure)
    }
}

fn failure(error: HdfsError) -> object_store::Error {
    object_store::Error::Generic { store: "HDFS", source: format!("{error:?}").into() }
}
