//! Turns a path or URL and Java's storage options into a store.

use std::collections::BTreeMap;
use std::path::{Component, PathBuf};
use std::sync::Arc;

use super::ambient::System;
use super::stores::{self, Store};
use super::{Ambient, Backend, Cache, Fence, Storage};
use crate::error::{Error, Result};
use crate::secrets::{BUCKET_SCHEMES, check_location};

impl Storage {
    /// Sends no request. Every key of `options` must be a storage option.
    pub(crate) fn connect(location: &str, options: &BTreeMap<String, String>) -> Result<Self> {
        stores::check_options(options)?;
        let (origin, prefix) = split(location)?;
        let fence = Fence::of(options)?;
        if let Some(fence) = &fence {
            // Opening a remote store may already send a request for credentials.
            let remote = (origin != "/").then(|| format!("{origin}{prefix}"));
            remote
                .as_deref()
                .into_iter()
                .chain(stores::files_named(options))
                .try_for_each(|path| fence.check(path))?;
        }
        let store = Store::open(&origin, options)?;
        Ok(Self { prefix, ..Self::root(store, origin, options.clone(), fence, Arc::new(System)) })
    }

    #[cfg(test)]
    pub(crate) fn simulated(
        objects: Arc<dyn object_store::ObjectStore>,
        ambient: Arc<dyn Ambient>,
    ) -> Self {
        let store = Store::new(objects, stores::Medium::Objects);
        let root = Self::root(store, "simulated://".into(), BTreeMap::new(), None, ambient);
        Self { cache: Cache::new(super::CACHE_BYTES), ..root }
    }

    fn root(
        store: Store,
        origin: String,
        options: BTreeMap<String, String>,
        fence: Option<Fence>,
        ambient: Arc<dyn Ambient>,
    ) -> Self {
        // What one key has read is not shown to the holder of another.
        let cache = Cache::of_process().within(&options);
        let backend =
            Backend { store, origin, options, fence, ambient, neighbours: Default::default() };
        Self {
            backend: Arc::new(backend),
            prefix: String::new(),
            branch: None,
            lock: None,
            cache,
            patience: Default::default(),
        }
    }

    /// Another folder, anywhere that the same options reach.
    pub(crate) fn at(&self, location: &str) -> Result<Self> {
        let (origin, prefix) = split(location)?;
        let mut neighbours = self.backend.neighbours.lock();
        let backend = match neighbours.get(&origin) {
            _ if origin == self.backend.origin => self.backend.clone(),
            Some(known) => known.clone(),
            None => {
                let backend = Self::connect(location, &self.backend.options)?.backend;
                neighbours.entry(origin).or_insert(backend).clone()
            }
        };
        Ok(Self { backend, prefix, branch: None, lock: None, ..self.clone() })
    }

    /// A folder and a path in it, for a file whose path is relative to this folder or absolute.
    pub(crate) fn holder(&self, path: &str) -> Result<(Self, String)> {
        let has_scheme = path.split('/').next().is_some_and(|first| first.ends_with(':'));
        match path.rsplit_once('/').filter(|_| has_scheme || path.starts_with('/')) {
            Some((folder, name)) => Ok((self.at(folder)?, name.to_owned())),
            None => Ok((self.clone(), path.to_owned())),
        }
    }

    /// The folder as Hadoop spells it.
    pub(crate) fn url(&self) -> String {
        format!("{}{}", if self.is_local() { "file:" } else { "" }, self.locate(""))
    }

    /// The servers that its options name, which its location does not show.
    pub(crate) fn endpoints(&self) -> Vec<String> {
        let named = self.backend.options.iter().filter(|(key, _)| key.ends_with("endpoint"));
        named.filter(|_| !self.is_local()).map(|(_, server)| server.clone()).collect()
    }
}

/// The origin, and the prefix of keys.
fn split(location: &str) -> Result<(String, String)> {
    check_location(location)?;
    if let Some((scheme, rest)) = location.split_once(":/").filter(|(_, r)| !r.starts_with('/')) {
        match scheme.to_ascii_lowercase().as_str() {
            // Hadoop spells a path on its default file system so.
            "hdfs" | "viewfs" => return split(&format!("{scheme}:///{rest}")),
            name if BUCKET_SCHEMES.contains(&name) || name.starts_with("abfs") => {
                return Err(Error::invalid(format!(
                    "a URL starts with {scheme}://, not {scheme}:/"
                )));
            }
            _ => {}
        }
    }
    let path = location.get(..5).filter(|start| start.eq_ignore_ascii_case("file:"));
    let (origin, folder) = match (path, location.split_once("://")) {
        (Some(_), _) => ("/".to_owned(), local_folder(location[5..].trim_start_matches("//"))?),
        (None, None) => ("/".to_owned(), local_folder(location)?),
        (None, Some((scheme, rest))) => {
            let (authority, folder) = rest.split_once('/').unwrap_or((rest, ""));
            (format!("{}://{authority}/", scheme.to_ascii_lowercase()), folder.to_owned())
        }
    };
    let prefix = folder.split('/').filter(|part| !part.is_empty()).flat_map(|part| [part, "/"]);
    Ok((origin, prefix.collect()))
}

fn local_folder(location: &str) -> Result<String> {
    let invalid = |why: &dyn std::fmt::Display| Error::invalid(format!("path '{location}': {why}"));
    let mut folder = PathBuf::new();
    for part in std::path::absolute(location).map_err(|e| invalid(&e))?.components() {
        if part == Component::ParentDir {
            // The parent of a link is the parent of its target.
            folder = folder.canonicalize().unwrap_or(folder);
            folder.pop();
        } else {
            folder.push(part);
        }
    }
    folder.into_os_string().into_string().map_err(|_| invalid(&"it is not UTF-8"))
}
