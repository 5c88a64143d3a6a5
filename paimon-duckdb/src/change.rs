//! One statement's change to a table. Planning it does nothing, because DuckDB also plans to explain
//! or to prepare a statement.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use arrow::compute::filter_record_batch;
use futures::lock::Mutex as AsyncMutex;
use paimon_core::{
    Edit, EditRequest, Error, ErrorKind, Finished, Fit, Identifier, Result, Schema, Table, Write,
    WriteMode, block_on,
};
use parking_lot::Mutex;

use crate::bridge::ffi::{EditPlan, IfExists, Outcome, Repeats, ScanOptions};
use crate::bridge::{Answer, Rows, awaited};
use crate::copy::Load;
use crate::lake::Lake;
use crate::order::Queue;
use crate::scan::Run;
use crate::source::Source;
use crate::transaction::{Opening, Transaction};

/// The share of the write buffer that rows may take while they wait for their turn.
const QUEUE_SHARE: usize = 4;
/// Sorting more keys would cost more than it spares the join.
const MOST_JOIN_KEYS: usize = 1 << 20;

pub(crate) enum Target {
    Insert(Table),
    Edit {
        table: Table,
        request: EditRequest,
        repeats: Repeats,
        reads_table_again: bool,
        is_by_key: bool,
        is_blind: bool,
    },
    Create {
        lake: Lake,
        name: Identifier,
        schema: Schema,
        if_exists: IfExists,
    },
    Copy(Box<Load>),
}

impl Target {
    pub(crate) fn edit(table: &Table, plan: &EditPlan) -> Self {
        let mut request = EditRequest::default();
        request.updates = plan.updates.iter().map(|update| update.columns.clone()).collect();
        request.deletes = plan.deletes;
        let EditPlan { repeats, reads_table_again, is_by_key, .. } = *plan;
        let Schema { partition_keys, primary_keys, .. } = table.schema();
        let stays = partition_keys.iter().all(|column| primary_keys.contains(column));
        let is_blind = plan.is_upsert && stays && table.replaces_rows() && !table.logs_its_input();
        Self::Edit {
            table: table.clone(),
            request,
            repeats,
            reads_table_again,
            is_by_key,
            is_blind,
        }
    }
}

pub(crate) struct Change {
    transaction: Transaction,
    target: Target,
    state: AsyncMutex<State>,
    queue: Mutex<Queue>,
    /// The values that a join looks for in the edited table's leading key.
    join_keys: Mutex<Vec<i64>>,
}

#[derive(Default)]
struct State {
    is_begun: bool,
    sink: Option<Sink>,
    /// What the transaction gains if the statement succeeds.
    opening: Opening,
    /// Set if a pass over some keys alone has failed, which a whole pass may not.
    must_start_over: bool,
}

enum Sink {
    Write(Box<Write>),
    Edit(Box<Edit>),
}

impl Change {
    pub(crate) fn new(transaction: &Transaction, target: Target) -> Box<Self> {
        let (state, queue, join_keys) = Default::default();
        Box::new(Self { transaction: transaction.clone(), target, state, queue, join_keys })
    }

    /// The attached catalog that a `COPY` names, if any.
    pub(crate) fn catalog(&self) -> &str {
        match &self.target {
            Target::Copy(load) => load.catalog(),
            _ => "",
        }
    }

    /// The columns that an edit's old rows must come with.
    pub(crate) fn needed_columns(&self) -> Vec<String> {
        match &self.target {
            Target::Edit { table, request, .. } => table.columns_needed_by(request),
            _ => Vec::new(),
        }
    }

    /// Whether a `MERGE` may take every source row for a new one, and need not read the table.
    pub(crate) fn is_blind(&self) -> bool {
        matches!(self.target, Target::Edit { is_blind: true, .. })
    }

    pub(crate) fn takes_keys(&self, column: usize) -> bool {
        let Target::Edit { table, .. } = &self.target else { return false };
        table.leading_key() == Some(column)
            && table.schema().to_arrow().field(column).data_type().is_integer()
    }

    pub(crate) fn note_keys(&self, keys: &[i64]) {
        let mut all = self.join_keys.lock();
        if all.len() <= MOST_JOIN_KEYS {
            all.extend(keys);
        }
    }

    /// Does nothing the second time. Gives the size of buffer that the table asks for.
    pub(crate) fn begin(&self) -> Answer<usize> {
        awaited(async {
            let mut state = self.state.lock().await;
            if !std::mem::replace(&mut state.is_begun, true) {
                state.sink = self.open(&mut state.opening).await?;
            }
            Ok(state.write()?.buffer_size())
        })
    }

    pub(crate) fn set_buffer_size(&self, bytes: usize) {
        self.queue.lock().most_bytes = bytes / QUEUE_SHARE;
        if let Ok(write) = block_on(self.state.lock()).write() {
            write.set_buffer_size(bytes);
        }
    }

    pub(crate) fn scan_target(&self, source: &Source, options: &ScanOptions) -> Answer<Box<Run>> {
        awaited(async {
            let rows = self.state.lock().await.edit()?.rows().clone();
            let (mut request, keys) = (source.request(options)?, take(&mut *self.join_keys.lock()));
            if (1..=MOST_JOIN_KEYS).contains(&keys.len()) {
                request.leading_keys = Some(Arc::new(Int64Array::from(keys)));
            }
            source.run(rows.scan(request).await?)
        })
    }

    /// `place` is the stretch of the input that the rows are from.
    pub(crate) fn insert(&self, rows: &Rows, place: u64) -> Answer<()> {
        self.queue.lock().push(place, rows.0.clone());
        awaited(self.write_due())
    }

    /// Notes that all stretches before `place` are complete, and says whether that is news.
    pub(crate) fn advance(&self, place: u64) -> Answer<bool> {
        let is_news = self.queue.lock().advance(place);
        if is_news { awaited(self.write_due()).map(|()| true) } else { Ok(false) }
    }

    pub(crate) fn must_wait(&self, place: u64) -> bool {
        self.queue.lock().must_wait(place)
    }

    /// The first columns are the new values, and the rest are the old rows.
    pub(crate) fn update(&self, rows: &Rows, values: usize) -> Answer<()> {
        awaited(async {
            let part = |columns: std::ops::Range<usize>| rows.0.project(&Vec::from_iter(columns));
            let (values, old) = (part(0..values)?, part(values..rows.0.num_columns())?);
            let mut state = self.state.lock().await;
            let edit = state.edit()?;
            let updated = async {
                if self.repeats() != Repeats::Impossible {
                    edit.note_matches(&old)?;
                }
                edit.update(&old, &values).await
            };
            let updated = updated.await;
            state.unless_narrowed(updated)
        })
    }

    /// Gives the rows that were not deleted before.
    pub(crate) fn remove(&self, rows: &Rows) -> Answer<Vec<u32>> {
        awaited(async {
            let mut state = self.state.lock().await;
            let (edit, mut old) = (state.edit()?, rows.0.clone());
            let mut taken = Vec::from_iter(0..old.num_rows() as u32);
            match self.repeats() {
                Repeats::Refused => edit.note_matches(&old)?,
                Repeats::Skipped => {
                    let is_first = edit.first_matches(&old)?;
                    taken.retain(|row| is_first.value(*row as usize));
                    old = filter_record_batch(&old, &is_first)?;
                }
                _ => {}
            }
            edit.delete(&old).await.map(|()| taken)
        })
    }

    /// Commits, or within a transaction leaves the rows to that.
    pub(crate) fn finish(&self) -> Answer<Outcome> {
        awaited(async {
            self.queue.lock().advance(u64::MAX);
            self.write_due().await?;
            let mut state = self.state.lock().await;
            let opening = take(&mut state.opening);
            let mut again = match state.sink.take() {
                None => return Ok(Outcome { is_again: false, rows: 0 }),
                Some(Sink::Write(write)) => {
                    let rows = self.transaction.take_write(opening, *write).await?;
                    return Ok(Outcome { is_again: false, rows });
                }
                Some(Sink::Edit(edit)) if self.transaction.is_explicit => {
                    let rows = self.transaction.take_edit(opening, *edit).await?;
                    return Ok(Outcome { is_again: false, rows });
                }
                Some(Sink::Edit(mut edit)) if take(&mut state.must_start_over) => {
                    edit.start_over().await?;
                    edit
                }
                Some(Sink::Edit(edit)) => match edit.finish().await? {
                    Finished::Committed(done) => {
                        return Ok(Outcome { is_again: false, rows: done.rows });
                    }
                    Finished::Again(edit) => edit,
                },
            };
            self.describe(&mut again);
            self.queue.lock().restart();
            state.sink = Some(Sink::Edit(again));
            Ok(Outcome { is_again: true, rows: 0 })
        })
    }

    /// Deletes the files of a statement that has not finished, before the process can end.
    pub(crate) fn abandon(&self) -> Answer<()> {
        awaited(async {
            let mut state = self.state.lock().await;
            match state.sink.take() {
                Some(Sink::Write(write)) => write.abort().await?,
                Some(Sink::Edit(edit)) => edit.abort().await?,
                None => {}
            }
            take(&mut state.opening).abort().await
        })
    }

    /// For `CREATE TABLE` without a query.
    pub(crate) fn create_empty(&self) -> Answer<()> {
        awaited(async {
            let Target::Create { lake, name, schema, if_exists } = &self.target else {
                return Err(ended());
            };
            self.transaction.create_empty(lake, name, schema, *if_exists).await
        })
    }

    async fn open(&self, opening: &mut Opening) -> Result<Option<Sink>> {
        let transaction = &self.transaction;
        let write = match &self.target {
            Target::Insert(table) => {
                let table = transaction.for_writing(table, opening).await?;
                let mut write = table.begin_write(WriteMode::Append).await?;
                write.set_fit(Fit::Assignment);
                Some(write)
            }
            Target::Edit { table, request, .. } => {
                let table = transaction.for_writing(table, opening).await?;
                let mut edit = table.begin_edit(request.clone()).await?;
                self.describe(&mut edit);
                return Ok(Some(Sink::Edit(Box::new(edit))));
            }
            Target::Create { lake, name, schema, if_exists } => {
                transaction.create(lake, name, schema, *if_exists, opening).await?
            }
            Target::Copy(load) => Some(load.begin(opening).await?),
        };
        Ok(write.map(|write| Sink::Write(Box::new(write))))
    }

    fn describe(&self, edit: &mut Edit) {
        if self.repeats() == Repeats::Refused {
            edit.require_exact_keys();
        }
        match self.target {
            Target::Edit { reads_table_again: true, .. } => edit.depend_on_whole_table(),
            Target::Edit { is_by_key: true, .. } => edit.decide_by_key(),
            _ => {}
        }
    }

    fn repeats(&self) -> Repeats {
        match self.target {
            Target::Edit { repeats, .. } => repeats,
            _ => Repeats::Impossible,
        }
    }

    /// Batches leave the queue only while the write is held, so that none overtakes another.
    async fn write_due(&self) -> Result<()> {
        if !self.queue.lock().has_due() {
            return Ok(());
        }
        let mut state = self.state.lock().await;
        let next = || self.queue.lock().pop_due();
        while let Some(batch) = next() {
            if self.is_blind() {
                state.edit()?.note_matches(&batch)?;
            }
            let written = state.write()?.write(self.named(batch)?).await;
            state.unless_narrowed(written)?;
        }
        Ok(())
    }

    fn named(&self, batch: RecordBatch) -> Result<RecordBatch> {
        match &self.target {
            Target::Copy(load) => load.with_stored_names(batch),
            _ => Ok(batch),
        }
    }
}

impl State {
    fn write(&mut self) -> Result<&mut Write> {
        match &mut self.sink {
            Some(Sink::Write(write)) => Ok(write),
            Some(Sink::Edit(edit)) => Ok(edit.inserts()),
            None => Err(ended()),
        }
    }

    fn edit(&mut self) -> Result<&mut Edit> {
        match &mut self.sink {
            Some(Sink::Edit(edit)) => Ok(edit),
            _ => Err(ended()),
        }
    }

    /// With most of the target left out, a clause may meet rows that were not meant for it.
    fn unless_narrowed(&mut self, outcome: Result<()>) -> Result<()> {
        if outcome.is_err() && self.edit().is_ok_and(|edit| edit.rows().keys().is_some()) {
            self.must_start_over = true;
            return Ok(());
        }
        outcome
    }
}

fn ended() -> Error {
    Error::new(
        ErrorKind::Conflict,
        "the statement's write has failed, or its table was created meanwhile",
    )
}
