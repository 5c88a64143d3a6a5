//! The contenders that are written in Rust: this project, and arrow-rs as the floor of its reads.

pub(crate) mod changes;
pub(crate) mod files;
mod history;
pub(crate) mod inspect;
mod sums;
pub(crate) mod table;

use std::io::BufRead;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use anyhow::{Result, bail};
use paimon_core::{Error, ErrorKind, Literal, Table, block_on};

use crate::protocol::{Answer, Operation, Request, Warehouse, Way};

/// Answers requests until standard input ends.
pub(crate) fn serve() -> Result<()> {
    let mut kept = None;
    for line in std::io::stdin().lock().lines() {
        let answer =
            answer(serde_json::from_str(&line?)?, &mut kept).unwrap_or_else(|error| Answer {
                error: Some(format!("{error:#}")),
                is_conflict: error.downcast_ref().map(Error::kind) == Some(ErrorKind::Conflict),
                ..Answer::default()
            });
        println!("{}", serde_json::to_string(&answer)?);
    }
    Ok(())
}

fn answer(request: Request, kept: &mut Option<(Warehouse, Table)>) -> Result<Answer> {
    let Request { warehouse, operation } = request;
    let open = || match &*kept {
        Some((of, table)) if *of == warehouse => Ok(table.clone()),
        _ => block_on(table::open(&warehouse)),
    };
    match operation {
        Operation::Open => {
            *kept = Some((warehouse.clone(), open()?));
            Ok(Answer::default())
        }
        Operation::Create { .. } => {
            block_on(table::create(&*block_on(table::catalog(&warehouse))?, operation))
        }
        Operation::Write { input, commit_rows, long_lived } => {
            let commits = files::read_commits(&input, commit_rows as usize)?;
            block_on(table::write(&open()?, &commits, long_lived))
        }
        Operation::WriteGenerated { shape, rows } => {
            block_on(table::write_generated(&open()?, shape, rows))
        }
        Operation::Commit { shape, way: Way::Write, changes } => {
            let opened = open()?;
            changes::time_each(shape, &changes, |batches| changes::write(&opened, batches))
        }
        Operation::Commit { shape, way: Way::WriteByPath, changes } => {
            changes::time_each(shape, &changes, |batches| {
                changes::write(&block_on(table::open_by_path(&warehouse))?, batches)
            })
        }
        Operation::Scan => table::scan(&open()?),
        Operation::Stream => table::stream(&open()?),
        Operation::Sum => table::sum(&open()?),
        Operation::Lookup { keys } => table::lookup(&open()?, &keys),
        #[cfg(feature = "sql")]
        Operation::SqlLookup { keys } => {
            crate::sql::lookup(block_on(table::catalog(&warehouse))?, &keys)
        }
        #[cfg(feature = "sql")]
        Operation::Query { question, files } => crate::sql::query::run(&warehouse, question, files),
        #[cfg(feature = "sql")]
        Operation::Commit { shape, way, changes } => {
            crate::sql::edits::run(&warehouse, shape, way, &changes)
        }
        #[cfg(feature = "sql")]
        Operation::SelfJoin { runs } => crate::sql::self_join::in_datafusion(&warehouse, runs),
        #[cfg(feature = "sql")]
        Operation::SqlSelfJoin { runs } => crate::sql::self_join::in_sql(&warehouse, runs),
        #[cfg(not(feature = "sql"))]
        Operation::SqlLookup { .. }
        | Operation::Query { .. }
        | Operation::Commit { .. }
        | Operation::SelfJoin { .. }
        | Operation::SqlSelfJoin { .. } => {
            bail!("this build lacks the feature `sql`")
        }
        Operation::Compact => table::call(&warehouse, "compact", []),
        Operation::Call { procedure, arguments } => {
            let texts =
                arguments.iter().map(|(name, text)| (&**name, Literal::String(text.clone())));
            table::call(&warehouse, &procedure, texts)
        }
        Operation::WriteAndTag { input, commit_rows } => {
            history::write_and_tag(&warehouse, &files::read_commits(&input, commit_rows as usize)?)
        }
        Operation::ScanTag { tag } => history::scan_tag(&open()?, tag),
        Operation::Follow { rows } => history::follow(&open()?, rows),
        Operation::Watch { commits, discovery_millis } => {
            history::watch(&open()?, commits, discovery_millis)
        }
        Operation::Plan => table::plan(&warehouse),
        Operation::ScanFiles { files } => files::scan(&files),
        Operation::SumFiles { files } => files::sum(&files),
        Operation::WriteParquet { .. } => bail!("the floor of a write is Polars'"),
    }
}

/// The result of `work`, and an answer with the time it took.
pub(crate) fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Answer)> {
    let start = Instant::now();
    let result = work()?;
    Ok((result, Answer { seconds: vec![start.elapsed().as_secs_f64()], ..Answer::default() }))
}

/// Runs `work` on each task, on as many threads as there are cores. The results are in any order.
fn on_all_cores<T: Sync, R: Send>(
    tasks: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let drain = || {
        std::iter::from_fn(|| tasks.get(next.fetch_add(1, Ordering::Relaxed)))
            .map(&work)
            .collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let threads: Vec<_> = (0..cores).map(|_| scope.spawn(drain)).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("a reader panicked")).collect()
    })
}
