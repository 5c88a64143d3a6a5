//! The main workload: load a table, upsert into it, read it, compact it and read it again.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::{Step, WRITE_ONLY, load, megabytes, time_read, time_writes, upserts, write_floor};
use crate::data::{Dataset, Digest, History, Shape};
use crate::protocol::Operation;
use crate::report::{Line, Target};
use crate::session::{Expect, Session, Table};
use crate::worker::Contender::{ArrowRs, Deltalake, Java, Ours, Polars, PypaimonRust};

pub(super) const STEPS: &[Step] = &[
    Step::Load,
    Step::Upserts,
    Step::Scan,
    Step::Sum,
    Step::Lookup,
    Step::Compact,
    Step::Compacted,
    Step::SqlLookup,
    Step::JavaFiles,
];

struct Workload {
    data: Dataset,
    loaded: Digest,
    sums: BTreeMap<String, f64>,
    unmerged_sums: BTreeMap<String, f64>,
    keys: Vec<i64>,
    looked_up: Digest,
}

pub(super) fn run(session: &mut Session) -> Result<()> {
    let history = History::with_upserts(Shape::Orders, session.rows, 10);
    let keys = history.sample_keys(if session.settings.dev { 3 } else { 31 });
    let workload = Workload {
        data: session.dataset(history)?,
        loaded: History::load_only(Shape::Orders, session.rows).digest(|_| true),
        sums: history.sums(),
        unmerged_sums: history.unmerged_sums(),
        looked_up: history.digest(|key| keys.contains(&(key as i64))),
        keys,
    };
    (0..session.rounds).try_for_each(|_| workload.round(session))
}

impl Workload {
    fn round(&self, session: &mut Session) -> Result<()> {
        let merged = Expect::Rows(self.data.merged);
        let tables = self.write(session)?;
        let ours = &tables[0];
        let java = tables.iter().find(|table| table.owner == Java);
        let unmerged =
            (Expect::RowCount(self.data.history.rows_written()), Expect::Sums(&self.unmerged_sums));

        let scan =
            session.wants(Step::Scan).then(|| Line::new("Merged scan", Some(1.25), Some(3.5)));
        let sum =
            session.wants(Step::Sum).then(|| Line::new("Sum by status", Some(2.5), Some(4.0)));
        if scan.is_none() {
            for table in &tables {
                session.run(table.owner, table, &Operation::Scan, merged)?;
            }
        }
        self.read(session, [scan, sum], ours, ours.data_files()?, unmerged, &tables[1..])?;

        let lookup = Operation::Lookup { keys: self.keys.clone() };
        let by_sql = Operation::SqlLookup { keys: self.keys.clone() };
        for (step, label, target, our_way) in [
            (Step::Lookup, "Point read", 7.0, &lookup),
            (Step::SqlLookup, "Point read, ours through SQL", 4.0, &by_sql),
        ] {
            if !session.wants(step) {
                continue;
            }
            for table in &tables {
                let read = if table.owner == Ours { our_way } else { &lookup };
                let outcome =
                    session.run(table.owner, table, read, Expect::Rows(self.looked_up))?;
                session.report.time(
                    &Line::new(label, None, Some(target)),
                    table.owner,
                    outcome.median(),
                );
            }
        }
        if let Some(java) = java.filter(|_| session.wants(Step::JavaFiles)) {
            let lines = ["Merged scan of Java's files", "Sum by status of Java's files"];
            let lines = lines.map(|label| Some(Line::new(label, None, None)));
            self.read(
                session,
                lines,
                java,
                java.data_files()?,
                unmerged,
                std::slice::from_ref(java),
            )?;
            session.run(Java, ours, &Operation::Scan, merged)?;
        }
        if session.wants(Step::Compact) || session.wants(Step::Compacted) {
            // pypaimon-rust cannot compact.
            self.compact(session, &tables[..1 + usize::from(java.is_some())])?;
        }
        Ok(())
    }

    /// Loads and upserts. Returns the Paimon tables, ours first.
    fn write(&self, session: &mut Session) -> Result<Vec<Table>> {
        let history = self.data.history;
        let mut owners = vec![Ours, Java, PypaimonRust];
        owners.extend(session.wants(Step::Upserts).then_some(Deltalake));
        let mut tables = session.create_each(&owners, &Shape::Orders.create(&WRITE_ONLY))?;

        let line = Line::new("Load", Some(1.5), Some(5.0));
        if session.wants(Step::Load) {
            let floor = write_floor(session, &self.data, Expect::Rows(self.loaded))?;
            session.report.time(&line, Polars, floor);
        }
        let loads = time_writes(session, &line, &tables, &load(&self.data))?;
        record_sizes(session, "the load", &tables, |table| table.data_files())?;

        let line = Line::new("10 upserts", None, Some(4.0));
        let times = time_writes(session, &line, &tables, &upserts(&self.data, false))?;
        let share = (history.upserts * history.upsert_rows) as f64 / history.rows as f64;
        let per_row = times[0].seconds / share / loads[0].seconds;
        session.report.figure("Time per row, upserts / load", per_row, Target::AtMost(2.5));
        record_sizes(session, "the upserts", &tables, |table| table.data_files())?;

        if let Some(delta) = tables.pop_if(|table| table.owner == Deltalake) {
            session.run(Deltalake, &delta, &Operation::Scan, Expect::Rows(self.data.merged))?;
            let ratio = times[tables.len()].seconds / times[0].seconds;
            session.report.figure("10 upserts, deltalake / ours", ratio, Target::AtLeast(25.0));
        }
        Ok(tables)
    }

    fn compact(&self, session: &mut Session, tables: &[Table]) -> Result<()> {
        let replaced = tables.iter().map(Table::data_files).collect::<Result<Vec<_>>>()?.concat();
        let live = |table: &Table| {
            Ok(table.data_files()?.into_iter().filter(|file| !replaced.contains(file)).collect())
        };
        let line = Line::new("Full compaction", Some(2.2), Some(5.0));
        let floor = write_floor(session, &self.data, Expect::Rows(self.loaded))?;
        session.report.time(&line, Polars, floor);
        time_writes(session, &line, tables, &Operation::Compact)?;
        record_sizes(session, "compaction", tables, live)?;

        // Even if it was not asked for, the scan checks the compaction.
        let scan = Line::new("Scan, compacted", Some(1.05), None);
        let sum = session
            .wants(Step::Compacted)
            .then(|| Line::new("Sum by status, compacted", Some(1.05), None));
        let in_files = (Expect::Rows(self.data.merged), Expect::Sums(&self.sums));
        self.read(session, [Some(scan), sum], &tables[0], live(&tables[0])?, in_files, &tables[1..])
    }

    /// Times a scan and a sum: the floor's over `files`, ours over `table`, each peer's over its own.
    fn read(
        &self,
        session: &mut Session,
        [scan, sum]: [Option<Line>; 2],
        table: &Table,
        files: Vec<PathBuf>,
        (rows_in_files, sums_in_files): (Expect<'_>, Expect<'_>),
        peers: &[Table],
    ) -> Result<()> {
        let scan_files = Operation::ScanFiles { files: files.clone() };
        let reads = [
            (scan, Operation::Scan, Expect::Rows(self.data.merged), scan_files, rows_in_files),
            (
                sum,
                Operation::Sum,
                Expect::Sums(&self.sums),
                Operation::SumFiles { files },
                sums_in_files,
            ),
        ];
        for (line, read, expect, floor, floor_expect) in reads {
            let Some(line) = line else { continue };
            time_read(session, &line, ArrowRs, table, &floor, floor_expect)?;
            time_read(session, &line, Ours, table, &read, expect)?;
            for peer in peers {
                time_read(session, &line, peer.owner, peer, &read, expect)?;
            }
        }
        Ok(())
    }
}

fn record_sizes(
    session: &mut Session,
    after: &str,
    tables: &[Table],
    files: impl Fn(&Table) -> Result<Vec<PathBuf>>,
) -> Result<()> {
    let ours = megabytes(&files(&tables[0])?)?;
    session.report.figure(format!("MB of data files after {after}"), ours, Target::None);
    if let Some(java) = tables.iter().find(|table| table.owner == Java) {
        let java = megabytes(&files(java)?)?;
        session.report.figure(format!("MB of Java's after {after}"), java, Target::None);
        session.report.figure(
            format!("Size after {after}, ours / Java's"),
            ours / java,
            Target::AtMost(1.0),
        );
    }
    Ok(())
}
