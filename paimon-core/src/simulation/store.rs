//! One process's connection to the object store, with its delays and its faults.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult,
    Result,
};
use parking_lot::Mutex;
use rand::Rng;
use rand::seq::IndexedRandom;

use super::world::{FOLDER, World};
use crate::storage::Ambient;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    /// The call fails and has no effect.
    Before,
    /// It has its effect, and its reply is lost.
    After,
    /// The process dies instead of making it.
    Death,
    /// The process dies as soon as it has had its effect.
    DeathAfter,
}

impl Fault {
    pub(super) const ALL: [Self; 4] = [Self::Before, Self::After, Self::Death, Self::DeathAfter];
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Trouble {
    None,
    /// At the call with this number.
    Once(usize, Fault),
    /// The chance of a fault at each call, and of a long stall before publishing a snapshot.
    Random {
        fault: f64,
        stall: f64,
    },
}

/// Once it is dead, nothing that it does reaches the store, so what its calls return means nothing.
#[derive(Debug, Clone)]
pub(super) struct Process(Arc<Connection>);

#[derive(Debug)]
struct Connection {
    world: Arc<World>,
    trouble: Trouble,
    /// For each call so far, whether it was to change anything.
    calls: Mutex<Vec<bool>>,
    is_dead: Mutex<bool>,
}

impl Process {
    pub(super) fn start(world: &Arc<World>, trouble: Trouble) -> Self {
        let (calls, is_dead) = Default::default();
        Self(Arc::new(Connection { world: world.clone(), trouble, calls, is_dead }))
    }

    pub(super) fn world(&self) -> &Arc<World> {
        &self.0.world
    }

    pub(super) fn is_dead(&self) -> bool {
        *self.0.is_dead.lock()
    }

    pub(super) fn calls(&self) -> Vec<bool> {
        self.0.calls.lock().clone()
    }

    async fn call<T>(
        &self,
        verb: &str,
        key: &Path,
        effect: impl FnOnce(&World, String) -> Result<T>,
    ) -> Result<T> {
        let Connection { world, trouble, calls, is_dead } = &*self.0;
        let path = key.as_ref().strip_prefix(FOLDER).unwrap().trim_start_matches('/');
        self.travel(verb == "put" && path.starts_with("snapshot/snapshot-")).await;
        let failure = || Error::Generic { store: "simulated", source: "injected fault".into() };
        if self.is_dead() {
            return Err(failure());
        }
        let number = calls.lock().len();
        calls.lock().push(matches!(verb, "put" | "delete"));
        let fault = match *trouble {
            Trouble::Once(at, fault) if at == number => Some(fault),
            Trouble::Random { fault, .. } => {
                let dice = &mut *world.dice();
                Fault::ALL.choose(dice).copied().filter(|_| dice.random_bool(fault))
            }
            _ => None,
        };
        world.note((verb, path, fault.map(|fault| fault as u8)));
        if std::env::var_os("PAIMON_TEST_TRACE").is_some() {
            eprintln!("{} {:p} {verb} {path} {fault:?}", world.now_millis(), self.0);
        }
        *world.faults.lock() += u64::from(fault.is_some());
        *is_dead.lock() = matches!(fault, Some(Fault::Death | Fault::DeathAfter));
        let outcome = match fault {
            None => effect(world, path.to_owned()),
            Some(Fault::Before | Fault::Death) => Err(failure()),
            Some(_) => effect(world, path.to_owned()).and(Err(failure())).map_err(|_| failure()),
        };
        self.travel(false).await;
        outcome
    }

    async fn travel(&self, is_publishing: bool) {
        let Trouble::Random { stall, .. } = self.0.trouble else { return };
        let millis = {
            let dice = &mut *self.0.world.dice();
            let stalls = dice.random_bool(if is_publishing { stall } else { stall / 100.0 });
            if stalls { dice.random_range(500..20_000) } else { dice.random_range(1..12) }
        };
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }

    async fn files_below(&self, prefix: &Path) -> Result<Vec<ObjectMeta>> {
        let list = |world: &World, _| {
            let all =
                Vec::from_iter(world.files.lock().iter().map(|(path, file)| meta(path, file)));
            Ok(all.into_iter().filter(|file| file.location.prefix_matches(prefix)).collect())
        };
        self.call("list", prefix, list).await
    }
}

fn meta(path: &str, (contents, time): &(Bytes, i64)) -> ObjectMeta {
    ObjectMeta {
        location: Path::parse(format!("{FOLDER}/{path}")).unwrap(),
        last_modified: chrono::DateTime::from_timestamp_millis(*time).unwrap(),
        size: contents.len() as u64,
        e_tag: Some(crc32fast::hash(contents).to_string()),
        version: None,
    }
}

#[async_trait]
impl ObjectStore for Process {
    async fn put_opts(&self, key: &Path, data: PutPayload, opts: PutOptions) -> Result<PutResult> {
        let put = |world: &World, path: String| {
            let mut files = world.files.lock();
            if opts.mode == PutMode::Create && files.contains_key(&path) {
                return Err(Error::AlreadyExists { path, source: "it exists".into() });
            }
            let contents = Bytes::from(data);
            world.archive.lock().push((path.clone(), contents.clone()));
            files.insert(path, (contents, world.now_millis()));
            Ok(PutResult { e_tag: None, version: None })
        };
        self.call("put", key, put).await
    }

    async fn put_multipart_opts(
        &self,
        key: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        panic!("{key} is too large for a simulation")
    }

    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        let get = |world: &World, path: String| {
            let is_hidden = path.ends_with("/TURN") && *world.hides_turns.lock();
            let Some(file) = world.files.lock().get(&path).cloned().filter(|_| !is_hidden) else {
                return Err(Error::NotFound { path, source: "it is missing".into() });
            };
            let meta = meta(&path, &file);
            let range = options.range.map_or(0..meta.size, |r| r.as_range(meta.size).unwrap());
            let part = file.0.slice(range.start as usize..range.end as usize);
            let payload = GetResultPayload::Stream(stream::iter([Ok(part)]).boxed());
            Ok(GetResult { payload, meta, range, attributes: Default::default() })
        };
        self.call("get", key, get).await
    }

    fn delete_stream(
        &self,
        keys: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let process = self.clone();
        let delete = move |key: Path| {
            let process = process.clone();
            let remove = |world: &World, path| Ok(world.files.lock().remove(&path));
            async move { process.call("delete", &key, remove).await.map(|_| key) }
        };
        keys.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (process, prefix) = (self.clone(), prefix.unwrap().clone());
        let files = stream::once(async move { process.files_below(&prefix).await });
        files.map_ok(|files| stream::iter(files).map(Ok)).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let depth = prefix.unwrap().parts().count() + 1;
        let all = self.files_below(prefix.unwrap()).await?.into_iter();
        let (objects, deeper): (_, Vec<_>) = all.partition(|f| f.location.parts().count() == depth);
        let folders = deeper.iter().map(|file| Path::from_iter(file.location.parts().take(depth)));
        Ok(ListResult {
            objects,
            common_prefixes: BTreeSet::from_iter(folders).into_iter().collect(),
        })
    }

    async fn copy_opts(&self, from: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        panic!("no simulation copies {from}")
    }
}

impl std::fmt::Display for Process {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("simulated")
    }
}
