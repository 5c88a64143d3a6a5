//! What tags cost, and how a streaming reader keeps up.

use anyhow::Result;

use super::{WRITE_ONLY, load, megabytes, upserts};
use crate::data::{Dataset, History, Shape};
use crate::protocol::Operation;
use crate::report::Target;
use crate::session::{Expect, Session};
use crate::worker::Contender::Ours;

const TAGS: u64 = 10;
const DISCOVERY_MILLIS: u64 = 200;

/// A tag after each upsert, with every snapshot but the last expired.
pub(super) fn tags(session: &mut Session) -> Result<()> {
    let history = History::with_upserts(Shape::Orders, session.rows, TAGS);
    let data = session.dataset(history)?;
    let first = History { upserts: 1, ..history }.digest(|_| true);
    let one_copy = compacted_megabytes(session, &data)?;
    for (mode, options) in [("write-only", &WRITE_ONLY[..]), ("compaction on", &WRITE_ONLY[..1])] {
        let table = session.create(Ours, &Shape::Orders.create(options))?;
        session.run(Ours, &table, &load(&data), Expect::Nothing)?;
        let (input, commit_rows) = (data.upserts.clone(), history.upsert_rows);
        session.run(
            Ours,
            &table,
            &Operation::WriteAndTag { input, commit_rows },
            Expect::Nothing,
        )?;
        for (tag, rows) in [(1, first), (TAGS, data.merged)] {
            session.run(Ours, &table, &Operation::ScanTag { tag }, Expect::Rows(rows))?;
        }
        let copies = megabytes(&table.data_files()?)? / one_copy;
        let label = format!("A table with {TAGS} tags, {mode}: copies of its rows");
        session.report.figure(label, copies, Target::None);
    }
    Ok(())
}

fn compacted_megabytes(session: &mut Session, data: &Dataset) -> Result<f64> {
    let table = session.create(Ours, &Shape::Orders.create(&WRITE_ONLY))?;
    for write in [load(data), upserts(data, false)] {
        session.run(Ours, &table, &write, Expect::Nothing)?;
    }
    let before = megabytes(&table.data_files()?)?;
    session.run(Ours, &table, &Operation::Compact, Expect::Nothing)?;
    Ok(megabytes(&table.data_files()?)? - before)
}

/// A new process follows a tenth of the commits, and another all of them.
pub(super) fn follow(session: &mut Session) -> Result<()> {
    let commits = (session.rows / 500).max(10);
    let shape = Shape::Orders;
    let data = session.dataset(History::load_only(shape, commits * 10))?;
    let table = session.create(Ours, &shape.create(&[("bucket", "1")]))?;
    let write = Operation::Write { input: data.load.clone(), commit_rows: 10, long_lived: true };
    session.run_alone(&table, &write, Expect::Nothing)?;
    let peak = |rows, expect| {
        Ok::<_, anyhow::Error>(
            session.run_alone(&table, &Operation::Follow { rows }, expect)?.peak_megabytes,
        )
    };
    let few = peak(commits / 10 * 10, Expect::RowCount(commits / 10 * 10))?;
    let all = peak(commits * 10, Expect::Rows(data.merged))?;
    for (commits, peak) in [(commits / 10, few), (commits, all)] {
        if let Some(peak) = peak {
            let label = format!("Peak MB of following {commits} commits");
            session.report.figure(label, peak, Target::None);
        }
    }
    let commits = if session.settings.dev { 2 } else { 20 };
    let watch = Operation::Watch { commits, discovery_millis: DISCOVERY_MILLIS };
    let delays = session.run_alone(&table, &watch, Expect::Nothing)?.seconds;
    let longest = delays.into_iter().fold(0.0, f64::max) * 1e3 / DISCOVERY_MILLIS as f64;
    let label = "Longest wait for a commit / the discovery interval";
    session.report.figure(label, longest, Target::AtMost(1.0));
    Ok(())
}
