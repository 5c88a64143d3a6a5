//! The commit loop: build on the newest snapshot, claim the next number, and try again if beaten.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::manifest_merge::merged_base;
use super::standing::{by_lineage, follows_its_base, stands};
use super::turn::{self, Stopwatch, Turn};
use crate::error::{Error, ErrorKind, Result};
use crate::iceberg;
use crate::metadata::manifests::{self, ManifestWriter};
use crate::metadata::positions::{self, Advance};
use crate::metadata::{Context, Snapshot, lineage, snapshots, strays};
use crate::read::TypeChanges;
use crate::runtime::sleep;
use crate::spec::{BATCH_IDENTIFIER, CommitKind, IndexEntry, ManifestEntry, SnapshotFile};

/// Unless `commit.timeout` or `commit.max-retries` says otherwise.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const CLAIM_TRIES: u32 = 5;

/// Tells one writer's commits from all others.
#[derive(Debug, Clone)]
pub(crate) struct Author {
    pub user: String,
    pub identifier: i64,
}

#[derive(Debug, Default)]
pub(crate) struct Change {
    pub kind: CommitKind,
    /// Deletions must come first: Java's expiry would otherwise erase a file that was upgraded.
    pub data: Vec<ManifestEntry>,
    pub changelog: Vec<ManifestEntry>,
    /// The whole index, if it changes.
    pub index: Option<Vec<IndexEntry>>,
    /// The name of a new statistics file.
    pub statistics: Option<String>,
    pub advance: Option<Advance>,
}

#[async_trait]
pub(crate) trait Proposal: Send {
    /// What to commit on top of `base`, if anything. It is asked again after each lost race.
    async fn change(&mut self, base: &Snapshot) -> Result<Option<Change>>;
}

enum Attempt {
    Done(Option<Box<SnapshotFile>>),
    Beaten,
    /// Another writer has a turn.
    Yielded,
}

enum Claim {
    Won,
    Lost,
    Failed(Error),
    Unclear(Error),
}

impl Author {
    pub(crate) fn new(context: &Context, identifier: i64) -> Self {
        let id = context.storage.ambient().uuid();
        let prefix = context.options.commit_user_prefix().map(|prefix| format!("{prefix}_"));
        Self { user: format!("{}{id}", prefix.unwrap_or_default()), identifier }
    }
}

/// Gives the new snapshot. After any error but [`ErrorKind::OutcomeUnknown`], nothing is committed.
pub(crate) async fn commit(
    context: &Arc<Context>,
    author: &Author,
    proposal: &mut dyn Proposal,
) -> Result<Option<SnapshotFile>> {
    let mut turn = Turn::default();
    let outcome = commit_in_turn(context, author, proposal, &mut turn).await;
    turn.end().await;
    outcome
}

/// How long a commit goes on trying.
pub(crate) fn timeout(context: &Context) -> Duration {
    context.options.commit_timeout().unwrap_or(DEFAULT_TIMEOUT)
}

/// As [`commit`], for work that may have lost before, and may go on afterwards.
pub(crate) async fn commit_in_turn(
    context: &Arc<Context>,
    author: &Author,
    proposal: &mut dyn Proposal,
    turn: &mut Turn,
) -> Result<Option<SnapshotFile>> {
    if context.controls.is_pending {
        return Err(Error::invalid("a write within pending changes commits only with them"));
    }
    let (options, table) = (&context.options, &context.storage);
    let (started, mut retries) = (Stopwatch::start(table), 0);
    loop {
        let (this_try, base) = (Stopwatch::start(table), Snapshot::latest(context).await?);
        // Waiting for others must never be what makes a commit fail.
        let courtesy = (timeout(context) / 2).saturating_sub(started.elapsed(table));
        let yields = !turn.is_held() && !courtesy.is_zero();
        let had_to_finish = context.controls.gate.is_passed();
        let outcome = attempt(author, proposal, &base, yields).await;
        let goes_on =
            author.identifier != BATCH_IDENTIFIER || matches!(outcome, Ok(Attempt::Beaten));
        if goes_on && !had_to_finish {
            context.controls.gate.reopen();
        }
        match outcome {
            Ok(Attempt::Done(snapshot)) => return Ok(snapshot.map(|snapshot| *snapshot)),
            Ok(Attempt::Beaten) => {}
            Ok(Attempt::Yielded) => {
                turn::wait_for_others(table, courtesy).await?;
                continue;
            }
            // The base's files may expire once it is no longer the newest.
            Err(e)
                if e.kind() == ErrorKind::NotFound
                    && snapshots::latest(table).await?.as_ref() != base.file() => {}
            Err(error) => return Err(error),
        }
        if options.commit_max_retries().is_some_and(|most| retries >= most)
            || started.elapsed(table) > timeout(context)
        {
            return Err(Error::conflict(format!(
                "other writers committed first {} times; see 'commit.max-retries' and 'commit.timeout'",
                retries + 1
            )));
        }
        turn.note_loss(context, this_try.elapsed(table)).await?;
        // A slowly growing random wait spreads rivals out without leaving the table idle.
        let ceiling = options.commit_min_retry_wait().saturating_mul(1 << (retries / 2).min(5));
        let extra = ceiling.mul_f64(f64::from(table.ambient().random()) / f64::from(u32::MAX));
        sleep(
            options
                .commit_min_retry_wait()
                .saturating_add(extra)
                .min(options.commit_max_retry_wait()),
        )
        .await?;
        retries += 1;
    }
}

/// Does all of a commit on `version` but publish it. Gives the snapshot, what it changes, and the
/// paths of its new manifests.
pub(crate) async fn rehearse(
    author: &Author,
    proposal: &mut dyn Proposal,
    version: &Snapshot,
) -> Result<Option<(SnapshotFile, Change, Vec<String>)>> {
    let Some(change) = proposal.change(version).await? else { return Ok(None) };
    let mut writer = ManifestWriter::new(version.context());
    let staged = stage(&mut writer, author, &change, version).await;
    let snapshot = writer.flush().await.and(staged)?;
    Ok(Some((snapshot, change, writer.scratch.release())))
}

async fn attempt(
    author: &Author,
    proposal: &mut dyn Proposal,
    version: &Snapshot,
    yields: bool,
) -> Result<Attempt> {
    let (context, base) = (version.context(), version.file());
    let table = &context.storage;
    let Some(change) = proposal.change(version).await? else { return Ok(Attempt::Done(None)) };
    let lists_partitions =
        context.options.metastore_partitioned_table() && !context.layout.partition.is_empty();
    let listed = if lists_partitions { &change.data[..] } else { &[] };
    context.publisher.before_commit(context, listed).await?;
    let mut writer = ManifestWriter::new(context);
    let staged = stage(&mut writer, author, &change, version).await;
    let (flushed, must_wait) =
        futures::join!(writer.flush(), async { yields && turn::is_taken(table).await });
    let staged = flushed.and(staged);
    if must_wait && staged.is_ok() {
        writer.scratch.discard().await;
        return Ok(Attempt::Yielded);
    }
    let snapshot = match staged.and_then(|staged| context.controls.gate.pass().map(|()| staged)) {
        Ok(snapshot) => snapshot,
        Err(error) => {
            writer.scratch.discard().await;
            return Err(error);
        }
    };
    let files = writer.scratch.release();
    let unknown = |cause: &dyn std::fmt::Display| {
        let message = format!("snapshot {} may or may not be committed: {cause}", snapshot.id);
        Error::new(ErrorKind::OutcomeUnknown, message)
    };
    let verdict = match claim(context, &snapshot, base).await {
        Claim::Won => stands(context, &snapshot, base).await.map_err(|error| unknown(&error))?,
        Claim::Lost => {
            table.discard(files).await;
            return Ok(Attempt::Beaten);
        }
        Claim::Failed(error) => {
            table.discard(files).await;
            return Err(error);
        }
        Claim::Unclear(error) => match by_lineage(context, &snapshot).await {
            Ok(verdict @ Some(_)) => verdict,
            _ => return Err(unknown(&error)),
        },
    };
    match verdict {
        Some(true) => {
            snapshots::note_latest(table, snapshot.id).await;
            base.into_iter().for_each(|base| manifests::forget_replaced(table, base, &snapshot));
            if let Err(error) = context.publisher.after_commit(context, listed).await {
                tracing::warn!("{}: the catalog lags behind a commit: {error}", context.name);
            }
            iceberg::follow(context).await;
            tracing::info!(
                "{}: committed snapshot {} ({:?})",
                context.name,
                snapshot.id,
                change.kind
            );
            Ok(Attempt::Done(Some(Box::new(snapshot))))
        }
        // A rival's snapshot had the number first, and has expired since.
        Some(false) => {
            if snapshots::find(table, snapshot.id).await?.as_ref() == Some(&snapshot) {
                table.delete(&[snapshots::path(snapshot.id)]).await?;
            }
            table.discard(files).await;
            Ok(Attempt::Beaten)
        }
        None => {
            if let Err(error) = strays::remove(context).await {
                tracing::warn!("{}: a stray snapshot may stay behind: {error}", context.name);
            }
            Err(unknown(&"the snapshot before it expired or was rolled back"))
        }
    }
}

/// A request can land although its reply is lost, and its repetition then finds the name taken. So
/// anything but a plain success is judged by reading the snapshot back.
async fn claim(context: &Context, snapshot: &SnapshotFile, base: Option<&SnapshotFile>) -> Claim {
    let table = &context.storage;
    let mut tries = 0;
    loop {
        let refusal = match context.publisher.publish(context, snapshot, base).await {
            Ok(Ok(true)) => return Claim::Won,
            Ok(Ok(false)) => Error::conflict("its number was taken, but no snapshot has it"),
            Ok(Err(error)) => error,
            Err(error) if tries == 0 => return Claim::Failed(error),
            Err(error) => error,
        };
        match snapshots::find(table, snapshot.id).await {
            Ok(Some(found)) if found.is_same_commit(snapshot) => return Claim::Won,
            Ok(Some(_)) => return Claim::Lost,
            Ok(None) => tries += 1,
            Err(error) => return Claim::Unclear(error),
        }
        // Expiry takes the base first, so while that stands ours cannot have come and gone.
        if !follows_its_base(context, snapshot, base).await.unwrap_or(false) {
            return Claim::Unclear(refusal);
        }
        // A disk finishes a call before it returns. S3 may still be working on ours or a rival's.
        if table.is_local() && !context.publisher.is_remote() {
            return Claim::Failed(refusal);
        }
        if tries == CLAIM_TRIES
            || sleep(context.options.commit_min_retry_wait() * tries).await.is_err()
        {
            return Claim::Unclear(refusal);
        }
    }
}

async fn stage(
    writer: &mut ManifestWriter<'_>,
    author: &Author,
    change: &Change,
    version: &Snapshot,
) -> Result<SnapshotFile> {
    let (context, base) = (version.context(), version.file());
    let table = &context.storage;
    let delta = writer.manifests(&change.data)?;
    let (delta_name, delta_size) = writer.list(&delta)?;
    let changelog = writer.manifests(&change.changelog)?;
    let changelog = (!changelog.is_empty()).then(|| writer.list(&changelog)).transpose()?;
    let index_manifest = match &change.index {
        Some(entries) => (!entries.is_empty()).then(|| writer.index(entries)).transpose()?,
        None => base.and_then(|base| base.index_manifest.clone()),
    };
    let previous = version.manifests().await?.to_vec();
    let previous_rows = match base.map_or(Some(0), |base| base.total_record_count) {
        Some(rows) => rows,
        None => manifests::read_entries(table, &previous).await?.iter().map(|e| net_rows(e)).sum(),
    };
    let merged = merged_base(context, writer, previous).await?;
    let (base_name, base_size) = writer.list(&merged)?;
    let current = context.refreshed().await?;
    let refusal = |column: &str, why| format!("column `{column}` changed during the write: {why}");
    let retyped = TypeChanges::between(&context.schema, &current.schema);
    retyped.check_files(context, &change.data, &refusal).await?;
    let schema_id = current.stored.id;
    let same_schema = base.filter(|base| base.schema_id == schema_id);
    let mut properties: BTreeMap<_, _> = positions::after(base, change.advance.as_ref()).collect();
    properties.extend(lineage::after(context, base).into_iter().flatten());
    Ok(SnapshotFile {
        version: Some(SnapshotFile::VERSION),
        id: base.map_or(1, |base| base.id + 1),
        schema_id,
        base_manifest_list: base_name,
        base_manifest_list_size: Some(base_size),
        delta_manifest_list: delta_name,
        delta_manifest_list_size: Some(delta_size),
        changelog_manifest_list_size: changelog.as_ref().map(|(_, size)| *size),
        changelog_manifest_list: changelog.map(|(name, _)| name),
        index_manifest,
        commit_user: author.user.clone(),
        commit_identifier: author.identifier,
        commit_kind: change.kind,
        // Travel by time needs times that never fall, whatever the writers' clocks say.
        time_millis: table.ambient().now_millis().max(base.map_or(0, |base| base.time_millis)),
        log_offsets: Some(Default::default()),
        total_record_count: Some(previous_rows + net_rows(&change.data)),
        delta_record_count: Some(net_rows(&change.data)),
        changelog_record_count: Some(net_rows(&change.changelog)),
        watermark: base.and_then(|base| base.watermark),
        statistics: change
            .statistics
            .clone()
            .or(same_schema.and_then(|base| base.statistics.clone())),
        properties: Some(properties).filter(|properties| !properties.is_empty()),
        next_row_id: base.and_then(|base| base.next_row_id),
        ..SnapshotFile::default()
    })
}

fn net_rows(entries: &[ManifestEntry]) -> i64 {
    entries.iter().map(|entry| entry.file.rows as i64 * if entry.is_delete { -1 } else { 1 }).sum()
}
