//! Expiry of partitions, by the time that their values spell or by when they were last written.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::expiry::ago;
use crate::commit::{Author, Guard, Replace, RowsCommit};
use crate::error::{Error, Result};
use crate::metadata::{Context, Selection, Snapshot};
use crate::options::{ExpirationStrategy, TimeFormat};
use crate::spec::{BATCH_IDENTIFIER, BucketId};
use crate::types::clock::wall_clock;
use crate::types::java_text;
use crate::write::Written;

/// Drops the expired partitions in one commit, and gives their names.
pub(crate) async fn expire_partitions(context: &Arc<Context>) -> Result<Vec<String>> {
    let options = &context.options;
    let Some(lifetime) = options.partition_expiration_time() else {
        return Err(Error::invalid("it needs `expiration_time` or 'partition.expiration-time'"));
    };
    let format = TimeFormat::new(options.partition_timestamp_formatter())?;
    let latest = Snapshot::latest(context).await?;
    let mut last_written: BTreeMap<Bytes, i64> = BTreeMap::new();
    for entry in latest.entries(&Selection::default()).await? {
        let time = last_written.entry(entry.bucket.partition).or_insert(i64::MIN);
        *time = entry.file.creation_time.unwrap_or(i64::MAX).max(*time);
    }
    let cutoff = wall_clock(ago(context, lifetime));
    let mut expired = Vec::new();
    for (partition, written) in last_written {
        let name = context.partitions.path(&context.partition_values(&partition)?)?;
        let time = match options.partition_expiration_strategy() {
            ExpirationStrategy::UpdateTime => Some(written),
            ExpirationStrategy::ValuesTime => {
                spelled_time(context, &partition)?.and_then(|text| format.parse(&text))
            }
        };
        match time {
            Some(time) if time < cutoff => expired.push((name, BucketId { partition, bucket: 0 })),
            Some(_) => {}
            None => tracing::warn!(
                "partition {name} spells no time, so it never expires; see 'partition.timestamp-formatter'"
            ),
        }
    }
    expired.sort();
    expired.truncate(options.partition_expiration_max_num().try_into().unwrap_or(0));
    if !expired.is_empty() {
        let partitions = Selection::of(context, expired.iter().map(|(_, id)| id))?;
        let mut commit =
            RowsCommit::new(context, Written::default(), Replace::These(partitions.clone()), None);
        // A write in the meantime makes a partition young again.
        let goes_by_writes =
            options.partition_expiration_strategy() == ExpirationStrategy::UpdateTime;
        commit.guard = goes_by_writes.then(|| Guard::on_partitions(latest, partitions));
        commit.run(&Author::new(context, BATCH_IDENTIFIER)).await?;
    }
    Ok(expired.into_iter().map(|(name, _)| name).collect())
}

/// `partition.timestamp-pattern` with each `$column` filled in, or else the first value. `None` if
/// one that it needs is null.
fn spelled_time(context: &Context, partition: &[u8]) -> Result<Option<String>> {
    let mut values = Vec::new();
    for (field, value) in context.partitions.fields.iter().zip(context.partition_values(partition)?)
    {
        values.push((field.name.as_str(), java_text(&value, field.kind(), true)?));
    }
    let Some(pattern) = context.options.partition_timestamp_pattern() else {
        return Ok(values.into_iter().next().and_then(|(_, text)| text));
    };
    let filled = |piece: &str| {
        let named = values.iter().filter(|(name, _)| piece.starts_with(name));
        match named.max_by_key(|(name, _)| name.len()) {
            Some((name, text)) => Some(format!("{}{}", text.as_ref()?, &piece[name.len()..])),
            None => Some(format!("${piece}")),
        }
    };
    let mut pieces = pattern.split('$');
    Ok(pieces
        .next()
        .map(|start| Some(start.to_owned()))
        .into_iter()
        .chain(pieces.map(filled))
        .collect())
}
