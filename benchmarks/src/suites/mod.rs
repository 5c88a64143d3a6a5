//! What is measured. A suite is a group of steps that share their tables, and prints one report.

mod cluster;
mod commits;
mod engines;
mod history;
mod ingest;
mod latency;
mod layers;
mod long_history;
mod long_work;
mod many_keys;
mod memory;
mod modelled;
mod orc;
mod orders;
mod s3;
mod scale;
mod self_joins;
mod shapes;
mod small_changes;
mod steady_writer;
mod sync;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::Settings;
use crate::data::Dataset;
use crate::protocol::Operation;
use crate::report::{Line, Report, Sample};
use crate::session::{Expect, Outcome, Session, Table};
use crate::worker::Contender;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Step {
    /// The main workload with default options, beside plain Parquet, DuckLake and `deltalake`
    Lakes,
    /// Its steps on other keys, columns and sizes
    OtherData,
    /// The steps from `load` to `commits`, beside Java
    Main,
    Load,
    Upserts,
    /// The merged scan of all columns
    Scan,
    /// `sum(amount)` by `status`
    Sum,
    /// Point reads
    Lookup,
    /// Full compaction
    Compact,
    /// The scan and the sum after full compaction
    Compacted,
    /// 300 commits of ten rows
    Commits,
    /// Point reads through SQL
    SqlLookup,
    /// The merged scan and the sum in Polars, DuckDB and DataFusion, beside their Parquet readers
    Engines,
    /// Our reads of the files that Java wrote, and its read of ours
    JavaFiles,
    /// The load, scan and sum with `parquet.delta-integers`
    DeltaIntegers,
    StringKey,
    CompositeKey,
    PartialUpdate,
    Aggregation,
    /// A merged scan of one bucket, on one core and on two
    OneBucket,
    /// Scans of the ORC files that Java writes
    Orc,
    /// Upserts with compaction on, in each table mode
    Sustained,
    /// Peak memory of writing and compacting ten times the rows
    Memory,
    /// Peak memory of writing 2,000 partitions at once
    Partitions,
    /// Memory per key of the dynamic-bucket index
    Index,
    /// Time and memory at ten times the rows
    Scale,
    /// The space that ten tags take
    Tags,
    /// A streaming reader's delay, and its memory over 10,000 commits
    Follow,
    /// `paimon ingest` of Debezium's events
    Ingest,
    /// `paimon sync` from PostgreSQL and MySQL, beside Flink SQL with Flink CDC; a fifth of the rows
    Sync,
    /// A query, a write and a compaction on a cluster, beside one process
    Cluster,
    /// Planning a scan of 100,000 files
    Plan,
    /// A point read and a scan on S3, with 20 ms added to each request
    Latency,
    /// TPC-H through DataFusion; 5 million rows stand for scale factor 1
    Tpch,
    /// TPC-H's `lineitem` in DuckDB: reads beside plain Parquet, and `MERGE` beside DuckLake
    Lineitem,
    /// Ten of Flink's functions, beside DuckDB's
    Functions,
    /// Self-joins beside a writer, in each engine
    SelfJoins,
    /// An insert of twice the rows, alone and beside a steady writer
    BesideInsert,
    /// The same with keys that cross partitions
    BesideCrossPartition,
    /// A large `MERGE`, alone and beside a steady writer
    BesideMerge,
    /// Full compaction, alone and beside a steady writer
    BesideCompact,
    /// 100-row upserts into a small table and a large one
    SmallUpserts,
    /// `UPDATE`, `DELETE` and `MERGE` of one row in those tables
    SmallEdits,
    /// A `MERGE` of one row into 100 columns and into 1,000
    WideMerge,
    /// A new process upserts one row into twenty times the rows
    FirstUpsert,
    /// How much of the index such a process reads from S3
    FirstUpsertS3,
    /// CPU time of a cross-partition load, and of ten times its rows
    CrossPartition,
    /// An upsert into 2,000 partitions on S3, with 20 ms added to each request
    PartitionsS3,
    /// A one-row insert with many tags, branches, snapshots or files; `delete_tag`
    LongHistory,
    /// Refreshes of materialized tables after small and large changes
    Refresh,
    /// A streaming `GROUP BY` and join beside Flink, their lag, and memory over 30,000 commits
    StreamingSql,
    /// Queries after Nexmark's, beside Flink
    Nexmark,
}

impl Step {
    pub(crate) fn is_main(self) -> bool {
        use Step::{Commits, Compact, Compacted, Load, Lookup, Scan, Sum, Upserts};
        matches!(self, Load | Upserts | Scan | Sum | Lookup | Compact | Compacted | Commits)
    }
}

struct Suite {
    title: &'static str,
    steps: &'static [Step],
    run: fn(&mut Session) -> Result<()>,
}

const SUITES: &[Suite] = &[
    Suite { title: "Orders", steps: orders::STEPS, run: orders::run },
    Suite { title: "Engines", steps: &[Step::Engines], run: engines::run },
    Suite { title: "Small commits", steps: &[Step::Commits], run: commits::small },
    Suite { title: "Other shapes", steps: shapes::STEPS, run: shapes::run },
    Suite { title: "ORC", steps: &[Step::Orc], run: orc::run },
    Suite { title: "Sustained upserts", steps: &[Step::Sustained], run: commits::sustained },
    Suite {
        title: "Memory",
        steps: &[Step::Memory, Step::Partitions, Step::Index],
        run: memory::run,
    },
    Suite { title: "Ten times the rows", steps: &[Step::Scale], run: scale::tenfold },
    Suite { title: "Tags", steps: &[Step::Tags], run: history::tags },
    Suite { title: "Streaming", steps: &[Step::Follow], run: history::follow },
    Suite { title: "Ingest", steps: &[Step::Ingest], run: ingest::run },
    Suite { title: "Cluster", steps: &[Step::Cluster], run: cluster::run },
    Suite { title: "Planning", steps: &[Step::Plan], run: scale::planning },
    Suite { title: "Slow storage", steps: &[Step::Latency], run: latency::reads },
    #[cfg(feature = "sql")]
    Suite { title: "TPC-H", steps: &[Step::Tpch], run: crate::sql::tpch::run },
    #[cfg(not(feature = "sql"))]
    Suite {
        title: "TPC-H",
        steps: &[Step::Tpch, Step::Lakes, Step::OtherData, Step::Lineitem, Step::Functions],
        run: |_| anyhow::bail!("this build lacks the feature `sql`"),
    },
];

/// These start their own processes, so a smaller round would warm nothing up.
const UNWARMED_SUITES: &[Suite] = &[
    #[cfg(feature = "sql")]
    Suite { title: "The main workload", steps: &[Step::Lakes], run: crate::sql::lakes::run },
    #[cfg(feature = "sql")]
    Suite { title: "Other data", steps: &[Step::OtherData], run: crate::sql::lakes::other_data },
    #[cfg(feature = "sql")]
    Suite { title: "lineitem in DuckDB", steps: &[Step::Lineitem], run: crate::sql::lineitem::run },
    #[cfg(feature = "sql")]
    Suite { title: "Functions", steps: &[Step::Functions], run: crate::sql::lineitem::functions },
    Suite { title: "Sync", steps: &[Step::Sync], run: sync::run },
    Suite { title: "Self-joins", steps: &[Step::SelfJoins], run: self_joins::run },
    Suite { title: "Beside a writer", steps: long_work::STEPS, run: long_work::run },
    Suite { title: "Small changes", steps: small_changes::STEPS, run: small_changes::by_rows },
    Suite { title: "Wide tables", steps: &[Step::WideMerge], run: small_changes::by_columns },
    Suite { title: "A first upsert", steps: &[Step::FirstUpsert], run: many_keys::first_upsert },
    Suite {
        title: "A first upsert on S3",
        steps: &[Step::FirstUpsertS3],
        run: many_keys::first_upsert_on_s3,
    },
    Suite {
        title: "Cross-partition loads",
        steps: &[Step::CrossPartition],
        run: many_keys::cross_partition_load,
    },
    Suite {
        title: "Partitions on slow storage",
        steps: &[Step::PartitionsS3],
        run: latency::upsert_into_partitions,
    },
    Suite { title: "Long histories", steps: &[Step::LongHistory], run: long_history::run },
    Suite { title: "Layers", steps: layers::STEPS, run: layers::run },
];

/// The options of the tables that are timed without compaction.
const WRITE_ONLY: [(&str, &str); 2] = [("bucket", "4"), ("write-only", "true")];

pub(crate) fn run(mut settings: Settings) -> Result<()> {
    std::fs::create_dir_all(&settings.scratch)?;
    let scratch = tempfile::tempdir_in(&settings.scratch)?;
    settings.scratch = scratch.path().into();
    let (rows, rounds) = if settings.dev { (2_000, 1) } else { (5_000_000, 3) };
    let (rows, rounds) = (settings.rows.unwrap_or(rows), settings.rounds.unwrap_or(rounds));
    let cores = std::thread::available_parallelism()?;
    let build = if cfg!(debug_assertions) { "an UNOPTIMISED build" } else { "a release build" };
    println!("# {rows} rows on {cores} cores; medians of {rounds} round(s) of {build}");

    let mut session = Session::new(settings);
    let warmed = SUITES.iter().map(|suite| (suite, true));
    for (suite, warms_up) in warmed.chain(UNWARMED_SUITES.iter().map(|suite| (suite, false))) {
        if !suite.steps.iter().any(|&step| session.wants(step)) {
            continue;
        }
        // A smaller round goes first and is thrown away, so that the JVM has compiled its hot code.
        let warm_up = (warms_up && !session.settings.dev).then_some(((rows / 10).max(1_000), 1));
        for (rows, rounds) in warm_up.into_iter().chain([(rows, rounds)]) {
            eprintln!("{}: {rounds} round(s) at {rows} rows", suite.title);
            (session.rows, session.rounds, session.report) = (rows, rounds, Report::default());
            (suite.run)(&mut session).with_context(|| format!("in suite \"{}\"", suite.title))?;
        }
        session.report.print(suite.title);
        session.stop_workers();
    }
    Ok(())
}

fn load(data: &Dataset) -> Operation {
    Operation::Write { input: data.load.clone(), commit_rows: data.history.rows, long_lived: false }
}

fn upserts(data: &Dataset, long_lived: bool) -> Operation {
    Operation::Write {
        input: data.upserts.clone(),
        commit_rows: data.history.upsert_rows,
        long_lived,
    }
}

/// Has each owner write to its table, and records the times.
fn time_writes(
    session: &mut Session,
    line: &Line,
    tables: &[Table],
    write: &Operation,
) -> Result<Vec<Sample>> {
    let time = |table: &Table| {
        let sample = session.run(table.owner, table, write, Expect::Nothing)?.total();
        session.report.time(line, table.owner, sample);
        Ok(sample)
    };
    tables.iter().map(time).collect()
}

/// Polars writing the load as one plain file.
fn write_floor(session: &mut Session, data: &Dataset, expect: Expect<'_>) -> Result<Sample> {
    let folder = session.empty_warehouse(Contender::Polars)?;
    let write = Operation::WriteParquet { input: data.load.clone() };
    Ok(session.run(Contender::Polars, &folder, &write, expect)?.total())
}

/// Reads are short, so a round takes the median of a few.
fn repeated(just_once: bool, mut read: impl FnMut() -> Result<Outcome>) -> Result<Sample> {
    let mut outcome = read()?;
    for _ in 1..if just_once { 1 } else { 3 } {
        outcome.seconds.extend(read()?.seconds);
    }
    Ok(outcome.median())
}

fn time_read(
    session: &mut Session,
    line: &Line,
    who: Contender,
    table: &Table,
    read: &Operation,
    expect: Expect<'_>,
) -> Result<()> {
    let sample = repeated(session.settings.dev, || session.run(who, table, read, expect))?;
    session.report.time(line, who, sample);
    Ok(())
}

fn megabytes(files: &[PathBuf]) -> Result<f64> {
    files.iter().map(|file| Ok(file.metadata()?.len() as f64 / 1e6)).sum()
}
