//! What the suites work with: contenders, their tables, checked measurements and the report.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::Settings;
use crate::data::{Dataset, Digest, History, same_sums};
use crate::native::files;
use crate::protocol::{Answer, Operation, Request, Warehouse};
use crate::report::{Report, Sample, median};
use crate::suites::Step;
use crate::worker::{Contender, Worker};

pub(crate) struct Session {
    pub(crate) settings: Settings,
    pub(crate) report: Report,
    /// Rows of the load: fewer than the settings say while warming up.
    pub(crate) rows: u64,
    pub(crate) rounds: u64,
    workers: BTreeMap<Contender, Worker>,
}

/// A contender's table. On a disk, its files go when it is dropped.
pub(crate) struct Table {
    pub(crate) owner: Contender,
    pub(crate) warehouse: Warehouse,
    _folder: Option<TempDir>,
}

/// What the model says of an answer.
#[derive(Clone, Copy)]
pub(crate) enum Expect<'a> {
    /// A write, which a later read checks.
    Nothing,
    Rows(Digest),
    /// Unmerged rows, or rows in a plan.
    RowCount(u64),
    Sums(&'a BTreeMap<String, f64>),
}

pub(crate) struct Outcome {
    pub(crate) seconds: Vec<f64>,
    pub(crate) peak_megabytes: Option<f64>,
    pub(crate) cpu_seconds: Option<f64>,
    pub(crate) last_snapshot: Option<i64>,
    pub(crate) mixed_runs: u64,
}

impl Outcome {
    pub(crate) fn total(&self) -> Sample {
        Sample { seconds: self.seconds.iter().sum(), peak_megabytes: self.peak_megabytes }
    }

    pub(crate) fn median(&self) -> Sample {
        Sample { seconds: self.median_after(0), ..self.total() }
    }

    pub(crate) fn median_after(&self, warm_ups: usize) -> f64 {
        median(self.seconds.iter().copied().skip(warm_ups)).unwrap_or(f64::NAN)
    }
}

impl Session {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings, report: Report::default(), rows: 0, rounds: 0, workers: BTreeMap::new() }
    }

    pub(crate) fn wants(&self, step: Step) -> bool {
        let only = &self.settings.only;
        only.is_empty() || only.contains(&step) || (only.contains(&Step::Main) && step.is_main())
    }

    /// Ends the contenders' processes, and so frees their memory.
    pub(crate) fn stop_workers(&mut self) {
        self.workers.clear();
    }

    pub(crate) fn dataset(&self, history: History) -> Result<Dataset> {
        Dataset::new(history, &self.settings.scratch)
    }

    pub(crate) fn empty_warehouse(&self, owner: Contender) -> Result<Table> {
        let folder = tempfile::tempdir_in(&self.settings.scratch)?;
        Ok(Table { owner, warehouse: Warehouse::on_disk(folder.path()), _folder: Some(folder) })
    }

    pub(crate) fn create(&mut self, owner: Contender, create: &Operation) -> Result<Table> {
        let table = self.empty_warehouse(owner)?;
        self.run(owner, &table, create, Expect::Nothing)?;
        Ok(table)
    }

    /// A table for each of the contenders that take part in this run.
    pub(crate) fn create_each(
        &mut self,
        owners: &[Contender],
        create: &Operation,
    ) -> Result<Vec<Table>> {
        let no_peers = self.settings.no_peers;
        let owners = owners.iter().filter(|owner| !(no_peers && owner.is_peer()));
        owners.map(|&owner| self.create(owner, create)).collect()
    }

    /// Has a contender's warm process do an operation.
    pub(crate) fn run(
        &mut self,
        who: Contender,
        table: &Table,
        operation: &Operation,
        expect: Expect<'_>,
    ) -> Result<Outcome> {
        let worker = match self.workers.entry(who) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Worker::start(who, &self.settings)?),
        };
        table.run(worker, operation, expect).with_context(|| format!("{} failed", who.name()))
    }

    /// Has a new process of this project do an operation, so that its peak memory is that alone.
    pub(crate) fn run_alone(
        &self,
        table: &Table,
        operation: &Operation,
        expect: Expect<'_>,
    ) -> Result<Outcome> {
        table.run(&mut self.new_worker()?, operation, expect)
    }

    pub(crate) fn new_worker(&self) -> Result<Worker> {
        Worker::start(Contender::Ours, &self.settings)
    }
}

impl Table {
    pub(crate) fn remote(warehouse: Warehouse) -> Self {
        Self { owner: Contender::Ours, warehouse, _folder: None }
    }

    pub(crate) fn folder(&self) -> &Path {
        Path::new(&self.warehouse.location)
    }

    pub(crate) fn run(
        &self,
        worker: &mut Worker,
        operation: &Operation,
        expect: Expect<'_>,
    ) -> Result<Outcome> {
        let request = Request { warehouse: self.warehouse.clone(), operation: operation.clone() };
        let attempt = worker.ask(&request).and_then(|(answer, peak_megabytes)| {
            check(&answer, expect)?;
            let Answer { seconds, cpu_seconds, last_snapshot, mixed_runs, .. } = answer;
            Ok(Outcome { seconds, peak_megabytes, cpu_seconds, last_snapshot, mixed_runs })
        });
        attempt.with_context(|| {
            let request = serde_json::to_value(operation).unwrap_or_default();
            format!("{} on the table that {} wrote", request["op"], self.owner.name())
        })
    }

    /// Every Parquet file in the warehouse, replaced ones too.
    pub(crate) fn data_files(&self) -> Result<Vec<PathBuf>> {
        let mut files = self.files()?;
        files.retain(|file| file.extension().is_some_and(|extension| extension == "parquet"));
        Ok(files)
    }

    /// Fills an empty warehouse. The two share every file that is never changed.
    pub(crate) fn copy_to(&self, other: &Self) -> Result<()> {
        for file in self.files()? {
            let copy = other.folder().join(file.strip_prefix(self.folder())?);
            fs::create_dir_all(copy.parent().context("no folder")?)?;
            if file.ends_with("LATEST") || file.ends_with("EARLIEST") {
                fs::copy(file, copy)?;
            } else {
                fs::hard_link(file, copy)?;
            }
        }
        Ok(())
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        fn visit(folder: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    visit(&entry.path(), found)?;
                } else {
                    found.push(entry.path());
                }
            }
            Ok(())
        }
        let mut found = Vec::new();
        visit(self.folder(), &mut found)?;
        Ok(found)
    }
}

fn check(answer: &Answer, expect: Expect<'_>) -> Result<()> {
    let digest = || match &answer.rows_file {
        Some(file) => files::digest(file),
        None => answer.digest.context("the answer has no rows"),
    };
    match expect {
        Expect::Nothing => {}
        Expect::Rows(model) => {
            let digest = digest()?;
            ensure!(digest == model, "wrong rows: {digest:?}, but the model has {model:?}");
        }
        Expect::RowCount(model) => {
            let rows =
                answer.planned_rows.map_or_else(|| digest().map(|digest| digest.rows), Ok)?;
            ensure!(rows == model, "{rows} rows, but the model has {model}");
        }
        Expect::Sums(model) => {
            let sums = answer.sums.as_ref().context("the answer has no sums")?;
            ensure!(same_sums(sums, model), "wrong sums: {sums:?}, but the model has {model:?}");
        }
    }
    Ok(())
}
