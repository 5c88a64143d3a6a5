//! The `consumer` folder: the next snapshot that each streaming reader needs.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::runtime::{in_waves, sleep};
use crate::storage::Storage;

const FOLDER: &str = "consumer";
const PREFIX: &str = "consumer-";
/// Java overwrites the file in place, so a read can be torn.
const READ_TRIES: u32 = 5;
/// Roughly what it takes to remember one consumer.
const PROGRESS_BYTES: usize = 100;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Consumer {
    next_snapshot: i64,
}

fn path(id: &str) -> Result<String> {
    if id.trim().is_empty() || id.contains(|c: char| c == '/' || c.is_control()) {
        return Err(Error::invalid(format!("{id:?} cannot name a consumer")));
    }
    Ok(format!("{FOLDER}/{PREFIX}{id}"))
}

pub(crate) async fn find(table: &Storage, id: &str) -> Result<Option<i64>> {
    let (path, mut tries) = (path(id)?, 1);
    loop {
        let Some(json) = table.read_if_exists(&path).await? else { return Ok(None) };
        match serde_json::from_slice(&json) {
            Ok(Consumer { next_snapshot }) => return Ok(Some(next_snapshot)),
            Err(error) if tries == READ_TRIES => {
                return Err(Error::corrupt(error.to_string()).in_file(table.locate(&path)));
            }
            Err(_) => sleep(Duration::from_millis(20) * tries).await?,
        }
        tries += 1;
    }
}

/// Sorted.
pub(crate) async fn ids(table: &Storage) -> Result<Vec<String>> {
    let files = table.file_names(FOLDER).await?;
    let mut ids: Vec<_> =
        files.iter().filter_map(|file| file.strip_prefix(PREFIX)).map(str::to_owned).collect();
    ids.sort();
    Ok(ids)
}

/// Each consumer's id and next snapshot, sorted.
pub(crate) async fn all(table: &Storage) -> Result<Vec<(String, i64)>> {
    let ids = ids(table).await?;
    let found = in_waves(ids.iter().map(|id| find(table, id)).collect()).await?;
    Ok(ids.into_iter().zip(found).filter_map(|(id, next)| Some((id, next?))).collect())
}

/// The next snapshot of the consumer that is furthest behind. It reads only those that have stored
/// progress since this process last asked.
pub(crate) async fn furthest_behind(table: &Storage) -> Result<Option<i64>> {
    type Progress = BTreeMap<(String, Option<u64>), Option<i64>>;
    let key = format!("{} progress", table.locate(FOLDER));
    let known = &table.cache().get::<Progress>(&key).unwrap_or_default();
    let files = table.list_stamped(FOLDER).await?.into_iter();
    let stamped =
        files.filter_map(|(file, stamp)| Some((file.strip_prefix(PREFIX)?.into(), stamp)));
    let progress = stamped.map(|consumer: (String, _)| async move {
        let next = match known.get(&consumer).filter(|_| consumer.1.is_some()) {
            Some(next) => *next,
            None => find(table, &consumer.0).await?,
        };
        Ok((consumer, next))
    });
    let all = Progress::from_iter(in_waves(progress.collect()).await?);
    let bytes = all.len() * PROGRESS_BYTES;
    Ok(table.cache().insert(key, all, bytes).values().flatten().min().copied())
}

pub(crate) async fn store(table: &Storage, id: &str, next_snapshot: i64) -> Result<()> {
    let json = serde_json::to_vec_pretty(&Consumer { next_snapshot });
    table.replace(&path(id)?, json.map_err(|e| Error::internal(e.to_string()))?.into()).await
}

pub(crate) async fn delete(table: &Storage, ids: &[String]) -> Result<()> {
    table.delete(&ids.iter().map(|id| path(id)).collect::<Result<Vec<_>>>()?).await
}

/// Deletes those that have stored no progress since an instant.
pub(crate) async fn expire(table: &Storage, older_than: i64) -> Result<()> {
    let files =
        table.list_dated(FOLDER).await?.into_iter().filter(|file| file.modified < older_than);
    let ids = files.filter_map(|file| Some(file.path.strip_prefix(PREFIX)?.to_owned()));
    delete(table, &ids.collect::<Vec<_>>()).await
}
