//! Several statements on one table that commit as one snapshot.
//!
//! Each statement is staged as a commit would be, but its snapshot stays in memory. Later statements
//! read and build on that.

use std::sync::Arc;

use futures::future::BoxFuture;
use hashbrown::HashSet;

use super::{CommitSummary, Edit, Write};
use crate::commit::{Change, CommitMessage, Guard, Net, Replace, RowsCommit, rehearse};
use crate::draft::Draft;
use crate::error::{Error, Result};
use crate::metadata::{BucketMode, Context, Controls, Pins, Selection, Snapshot};
use crate::options::ChangelogProducer;
use crate::predicate::Filter;
use crate::spec::{BATCH_IDENTIFIER, ManifestEntry};
use crate::storage::Scratch;
use crate::write::Written;

/// It has had its effect once a write has begun.
const DYNAMIC_OVERWRITE: &str = "dynamic-partition-overwrite";

/// Changes to one table that nobody else sees until [`Pending::commit`]. Dropping it commits
/// nothing, and deletes its files.
///
/// Begin each write or edit on a table from [`Table::within`](crate::Table::within), and hand it to
/// [`Pending::add_write`] or [`Pending::add_edit`] in the place of committing it.
pub struct Pending {
    /// With the options of the last statement.
    context: Arc<Context>,
    draft: Option<Draft>,
    base: Snapshot,
    newest: Snapshot,
    pub(crate) controls: Controls,
    scratch: Scratch,
    steps: Vec<Step>,
    rows: u64,
}

struct Step {
    written: Written,
    replace: Replace,
    guard: Option<Guard>,
    /// The files that it added and deleted.
    data: Vec<ManifestEntry>,
}

impl Pending {
    pub(crate) async fn begin(context: &Arc<Context>, draft: Option<Draft>) -> Result<Self> {
        let base = Snapshot::new(context, context.newest().await?);
        let pins = Pins::default();
        pins.set(&context.storage, base.file().cloned());
        Ok(Self {
            controls: Controls { pins: Some(pins), is_pending: true, ..context.controls.clone() },
            scratch: Scratch::new(&context.storage),
            context: context.clone(),
            draft,
            newest: base.clone(),
            base,
            steps: Vec::new(),
            rows: 0,
        })
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Takes a write's rows, and gives how many it was given. After an error it is as it was.
    pub async fn add_write(&mut self, mut write: Write) -> Result<u64> {
        let added = async {
            let message = write.checkpoint(BATCH_IDENTIFIER).await?;
            self.add(&mut write, message).await
        };
        let added = added.await;
        write.tidy_up().await;
        added.map_err(|error| self.context.blame(error))
    }

    /// As [`Pending::add_write`]. The commit fails if a rival changes rows that the edit read.
    pub async fn add_edit(&mut self, mut edit: Edit) -> Result<u64> {
        let added = async {
            let message = edit.prepare().await?;
            self.add(&mut edit.write, message).await
        };
        let added = added.await;
        edit.write.tidy_up().await;
        added.map_err(|error| self.context.blame(error))
    }

    /// Commits everything as one snapshot.
    pub async fn commit(mut self) -> Result<CommitSummary> {
        match self.whole().await {
            Ok(write) => write.commit().await,
            Err(error) => {
                let error = self.context.blame(error);
                self.abort().await?;
                Err(error)
            }
        }
    }

    /// Deletes its files.
    pub async fn abort(self) -> Result<()> {
        let (table, files) = (&self.context.storage, self.scratch.release());
        table.delete(&files).await?;
        match &self.draft {
            Some(draft) => draft.end(table, &files).await,
            None => Ok(()),
        }
    }

    fn add<'a>(
        &'a mut self,
        write: &'a mut Write,
        message: CommitMessage,
    ) -> BoxFuture<'a, Result<u64>> {
        Box::pin(async move {
            let context = write.context.clone();
            let transaction = write.transaction()?;
            self.admit(&context, &transaction.replace)?;
            let (replace, scratch) = (transaction.replace.clone(), &transaction.scratch);
            let mut commit = RowsCommit::new(&context, message.written, replace, Some(scratch));
            let staged = rehearse(&message.author, &mut commit, &self.newest.under(&context)).await;
            let (written, replace) = commit.take_back();
            let mut data = Vec::new();
            if let Some((snapshot, Change { data: changed, .. }, manifests)) = staged? {
                let files = scratch.release().into_iter().chain(manifests);
                files.for_each(|path| drop(self.scratch.track(path)));
                (data, self.newest) = (changed, Snapshot::of(&context, &snapshot));
                self.controls
                    .pins
                    .iter()
                    .for_each(|p| p.set(&context.storage, Some(snapshot.clone())));
            }
            self.steps.push(Step { written, replace, guard: transaction.guard.take(), data });
            (self.context, self.rows) = (context, self.rows + message.rows);
            Ok(message.rows)
        })
    }

    /// The one commit has one definition and one set of options, and an overwrite has no changelog.
    fn admit(&self, context: &Context, replace: &Replace) -> Result<()> {
        if !context.controls.is_pending || !context.is_same_table(&self.context) {
            return Err(Error::invalid("the write was not begun within these changes"));
        }
        if context.stored.id != self.context.stored.id {
            return Err(Error::redefined());
        }
        let Some(earlier) = self.steps.last() else { return Ok(()) };
        let (own, other) = (&context.dynamic_options, &self.context.dynamic_options);
        let mut keys = own.keys().chain(other.keys()).filter(|key| *key != DYNAMIC_OVERWRITE);
        if let Some(key) = keys.find(|key| own.get(*key) != other.get(*key)) {
            return Err(Error::unsupported(format!(
                "writes that commit together cannot differ in the option '{key}'"
            )));
        }
        if context.options.changelog_producer() != ChangelogProducer::None
            && (overwrites(replace) || overwrites(&earlier.replace))
        {
            return Err(Error::unsupported(
                "an overwrite cannot commit together with another change, which would be missing \
                 from the changelog",
            ));
        }
        Ok(())
    }

    /// One write that has the effect of all steps.
    fn whole(&mut self) -> BoxFuture<'_, Result<Write>> {
        Box::pin(async move {
            let context = self.context.with_controls(Controls::default())?;
            let only_adds = self.steps.iter().all(|step| matches!(step.replace, Replace::Nothing));
            let (written, replace, guard) = match &self.steps[..] {
                [only] => (only.written.clone(), only.replace.clone(), self.guard_on_reads()),
                steps if only_adds => {
                    let all = steps.iter().map(|step| step.written.clone());
                    let written = all.reduce(Written::followed_by).unwrap_or_default();
                    (written, Replace::Nothing, self.guard_on_reads())
                }
                _ => self.net().await?,
            };
            let mut write = Write::replacing(context, replace, Filter::ALWAYS)?;
            write = write.creating(self.draft.take());
            write.rows = self.rows;
            let transaction = write.transaction()?;
            self.scratch.release().into_iter().for_each(|p| drop(transaction.scratch.track(p)));
            transaction.kept = Some(written);
            transaction.guard = transaction.guard.take().or(guard);
            Ok(write)
        })
    }

    fn guard_on_reads(&self) -> Option<Guard> {
        let guards = Vec::from_iter(self.steps.iter().filter_map(|step| step.guard.as_ref()));
        let mut after_blind = self.steps.iter().skip_while(|step| step.guard.is_some());
        // An edit may have read a row that is merged from an earlier step's and the table's. Its
        // filter then tells nothing of the stored row.
        if !self.context.merger.newest_wins() && after_blind.any(|step| step.guard.is_some()) {
            return Some(Guard::on_partitions(self.base.clone(), Selection::default()));
        }
        let filters: Option<Vec<_>> = guards.iter().map(|guard| guard.rows.clone()).collect();
        (!guards.is_empty()).then(|| Guard {
            read: self.base.clone(),
            partitions: Selection::any(guards.iter().map(|guard| &guard.partitions)),
            rows: filters.map(|filters| filters.concat()),
        })
    }

    /// The difference between the first version and the last.
    async fn net(&self) -> Result<(Written, Replace, Option<Guard>)> {
        let entries = || self.steps.iter().flat_map(|step| &step.data);
        let names = |is_delete: bool| -> HashSet<_> {
            entries().filter(|e| e.is_delete == is_delete).map(|entry| &entry.file.name).collect()
        };
        let passing = &names(true) & &names(false);
        let (deletions, data) = entries()
            .filter(|e| !passing.contains(&e.file.name))
            .cloned()
            .partition(|e| e.is_delete);
        let (before, after) = (self.base.index().await?, self.newest.index().await?);
        let [dropped_index, index_after] =
            [(&before, &after), (&after, &before)].map(|(own, other)| {
                let shared: HashSet<_> = other.iter().map(|file| &file.name).collect();
                Vec::from_iter(own.iter().filter(|file| !shared.contains(&file.name)).cloned())
            });
        let replace = Replace::Net(Arc::new(Net { deletions, dropped_index }));
        Ok((Written { data, index_after, ..Written::default() }, replace, self.guard_on_all()?))
    }

    /// The net effect is not adjusted to a rival's, so none may have written where it does.
    fn guard_on_all(&self) -> Result<Option<Guard>> {
        let (context, reads) = (&self.context, self.guard_on_reads());
        let has_overwrite = self.steps.iter().any(|step| overwrites(&step.replace));
        let partitions = match context.layout.mode {
            BucketMode::Unaware if !has_overwrite => return Ok(reads),
            BucketMode::CrossPartition => Selection::default(),
            _ => {
                let buckets = self.steps.iter().flat_map(|step| &step.data).map(|e| &e.bucket);
                let changed = Selection::of(context, buckets)?;
                let emptied = self.steps.iter().filter_map(|step| match &step.replace {
                    Replace::These(partitions) => Some(partitions),
                    _ => None,
                });
                Selection::any(emptied.chain([&changed]).chain(reads.iter().map(|g| &g.partitions)))
            }
        };
        Ok(Some(Guard::on_partitions(self.base.clone(), partitions)))
    }
}

fn overwrites(replace: &Replace) -> bool {
    matches!(replace, Replace::These(_) | Replace::Written)
}

impl std::fmt::Debug for Pending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pending").field("table", &self.context.name).finish_non_exhaustive()
    }
}
