//! What the processes of one run share: files, a clock and a source of chance.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio::time::Instant;
use uuid::Uuid;

use super::store::{Process, Trouble};
use crate::metadata::{FilePublisher, schemas};
use crate::storage::{Ambient, Storage};
use crate::{Field, Literal, Result, ScanRequest, Schema, Table};

pub(super) const FOLDER: &str = "t";
const EPOCH_MILLIS: i64 = 1_800_000_000_000;

/// By path from the table's folder, each with the time at which it was written.
pub(super) type Files = BTreeMap<String, (Bytes, i64)>;

#[derive(Debug)]
pub(super) struct World {
    began: Instant,
    random: Mutex<StdRng>,
    pub files: Mutex<Files>,
    /// Every file that was ever written, in order.
    pub archive: Mutex<Vec<(String, Bytes)>>,
    /// Of every call to the store, with its time.
    trace: Mutex<DefaultHasher>,
    pub faults: Mutex<u64>,
    /// No writer sees that another has asked for a turn, as none of Java's does.
    pub hides_turns: Mutex<bool>,
}

impl World {
    pub(super) fn new(seed: u64, files: Files) -> Arc<Self> {
        Arc::new(Self {
            began: Instant::now(),
            random: StdRng::seed_from_u64(seed).into(),
            files: files.into(),
            archive: Mutex::default(),
            trace: Mutex::default(),
            faults: Mutex::default(),
            hides_turns: Mutex::default(),
        })
    }

    pub(super) fn dice(&self) -> MutexGuard<'_, StdRng> {
        self.random.lock()
    }

    pub(super) fn note(&self, event: impl Hash) {
        (self.now_millis(), event).hash(&mut *self.trace.lock());
    }

    pub(super) fn trace(&self) -> u64 {
        self.trace.lock().finish()
    }

    pub(super) fn process(self: &Arc<Self>, trouble: Trouble) -> Process {
        Process::start(self, trouble)
    }

    /// The table, in a new process to which nothing happens.
    pub(super) async fn table(self: &Arc<Self>) -> Table {
        self.process(Trouble::None).open().await.unwrap()
    }

    /// All `columns` are `BIGINT`. `options` are `key=value` words.
    pub(super) async fn create(self: &Arc<Self>, columns: &[&str], options: &str) -> Table {
        let fields = columns.iter().map(|name| Field::new(*name, "BIGINT".parse().unwrap()));
        let mut schema = Schema::new(fields);
        for (key, value) in options.split_whitespace().map(|word| word.split_once('=').unwrap()) {
            schema = schema.with_option(key, value);
        }
        let storage = self.process(Trouble::None).storage();
        let schema = crate::catalog::first_schema(FOLDER, &storage, schema).await.unwrap();
        assert!(schemas::create(&storage, &schema).await.unwrap());
        self.table().await
    }
}

impl Ambient for World {
    fn now_millis(&self) -> i64 {
        EPOCH_MILLIS + self.began.elapsed().as_millis() as i64
    }

    fn wall_clock_millis(&self) -> i64 {
        self.now_millis()
    }

    fn uuid(&self) -> Uuid {
        Uuid::from_u128(self.dice().random())
    }
}

impl Process {
    pub(super) fn storage(&self) -> Storage {
        Storage::simulated(Arc::new(self.clone()), self.world().clone()).child(FOLDER)
    }

    pub(super) async fn open(&self) -> Result<Table> {
        let table = Table::load(FOLDER.into(), self.storage(), Arc::new(FilePublisher)).await?;
        Ok(table.expect("the table has no schema"))
    }
}

pub(super) fn batch<const N: usize>(columns: [&str; N], rows: &[[i64; N]]) -> RecordBatch {
    let column = |index: usize| Int64Array::from_iter_values(rows.iter().map(|row| row[index]));
    let columns = (0..N).map(|index| (columns[index], Arc::new(column(index)) as ArrayRef));
    RecordBatch::try_from_iter(columns).unwrap()
}

pub(super) fn rows_of<const N: usize>(columns: [&str; N], batch: &RecordBatch) -> Vec<[i64; N]> {
    let columns = columns.map(|name| batch[name].as_primitive::<Int64Type>());
    (0..batch.num_rows()).map(|row| columns.map(|column| column.value(row))).collect()
}

/// Sorted.
pub(super) async fn read<const N: usize>(
    columns: [&str; N],
    table: &Table,
) -> Result<Vec<[i64; N]>> {
    let batches = table.scan(ScanRequest::default()).await?.collect().await?;
    let mut rows = Vec::from_iter(batches.iter().flat_map(|batch| rows_of(columns, batch)));
    rows.sort();
    Ok(rows)
}

/// Calls a procedure. `arguments` are `name=value` words, and a value of digits is a number.
pub(super) async fn call(table: &Table, procedure: &str, arguments: &str) -> Result<RecordBatch> {
    let argument = |word: &str| {
        let (name, value) = word.split_once('=').unwrap();
        (Some(name.to_owned()), value.parse().map_or(Literal::String(value.into()), Literal::Int))
    };
    table.call(procedure, arguments.split_whitespace().map(argument).collect()).await
}
