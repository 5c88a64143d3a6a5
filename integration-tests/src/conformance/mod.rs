//! Runs the plain-text cases for every pair of writer and reader.

mod case;
mod cursor;
mod matrix;
mod roles;
mod run;
mod script;

use std::path::{Path, PathBuf};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;

use self::case::Case;
use self::matrix::Matrix;
use self::roles::{ReaderName, Writers};
use self::run::Run;
use crate::Location;
use crate::engines::{DataFusion, DuckDb, Java, Polars, PythonPolars, Reader, Writer};

/// Each JVM serves one request at a time, so more threads would only wait.
const THREADS: usize = 3;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Run only the cases whose names contain this.
    #[arg(default_value = "")]
    filter: String,
    /// Run only these writers.
    #[arg(long = "writer")]
    writers: Vec<Writers>,
    /// Run these readers, such as `DuckDB` or `Java 2.1.0`, after every writer.
    #[arg(long = "reader")]
    readers: Vec<ReaderName>,
    /// The folder of the cases.
    #[arg(long, default_value = "integration-tests/cases")]
    cases: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let cases = load(&arguments.cases, &arguments.filter)?;
    let writers = chosen(&arguments.writers, &Writers::ALL);
    let readers_of = |writers: Writers| chosen(&arguments.readers, writers.usual_readers());
    let (java, old_java) = (Java::start(Java::REFERENCE)?, Java::start(Java::OLDEST)?);
    let (duckdb, python) = (DuckDb::start()?, PythonPolars::start()?);
    let warehouse = tempfile::Builder::new().prefix("paimon-conformance-").tempdir()?;

    let scripts = cases.iter().flat_map(|case| case.scripts.iter().map(move |s| (case, s)));
    let jobs = scripts.flat_map(|job| writers.iter().map(move |writers| (job, *writers)));
    let jobs = Mutex::new(jobs.enumerate());
    let matrix =
        Mutex::new(Matrix::new(&cases, writers.iter().map(|w| (*w, readers_of(*w))).collect()));
    let work = || -> Result<()> {
        let datafusion = &DataFusion::open(warehouse.path())?;
        let engines: [&dyn Reader; 6] = [datafusion, &Polars, &python, &duckdb, &java, &old_java];
        loop {
            let Some((number, ((case, script), writers))) = jobs.lock().next() else {
                return Ok(());
            };
            let name = format!("table_{number}");
            let table = Location::new(warehouse.path(), &name, script.definition.clone());
            let readers = readers_of(writers).iter().map(|name| (*name, engines[*name as usize]));
            let readers = &Vec::from_iter(readers);
            let ours: &dyn Writer = match writers {
                Writers::Polars => &Polars,
                Writers::PythonPolars => &python,
                Writers::DuckDb => &duckdb,
                _ => datafusion,
            };
            let run = Run { script, table, writers, readers, ours, java: &java, datafusion };
            let outcome = run.play();
            matrix.lock().record(case, writers, outcome);
        }
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..THREADS).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("runs catch panics"))
    })?;

    match matrix.into_inner().print() {
        0 => Ok(()),
        faults => bail!("{faults} faults; the tables are kept in {}", warehouse.keep().display()),
    }
}

fn chosen<'a, T>(given: &'a [T], all: &'a [T]) -> &'a [T] {
    if given.is_empty() { all } else { given }
}

fn load(folder: &Path, filter: &str) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?
    {
        let path = entry?.path();
        if path.file_stem().is_some_and(|name| name.to_string_lossy().contains(filter)) {
            cases.push(Case::load(&path)?);
        }
    }
    ensure!(!cases.is_empty(), "no case in {} has `{filter}` in its name", folder.display());
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(cases)
}
