//! Peak memory with default options. Each step has a new process, which holds no input.

use anyhow::Result;

use super::{Step, WRITE_ONLY};
use crate::data::{History, Shape};
use crate::protocol::Operation;
use crate::report::{Line, Target};
use crate::session::{Expect, Session, Table};
use crate::worker::Contender::Ours;

pub(super) fn run(session: &mut Session) -> Result<()> {
    for _ in 0..session.rounds {
        if session.wants(Step::Memory) {
            let rows = session.rows * 10;
            let table = session.create(Ours, &Shape::Orders.create(&[("bucket", "4")]))?;
            let write = Operation::WriteGenerated { shape: Shape::Orders, rows };
            measure(
                session,
                &format!("generating and writing {rows} rows into 4 buckets"),
                &table,
                &write,
            )?;
            check(session, &table, Shape::Orders, rows)?;
            drop(table);

            // The write above compacted as it went, and may have left nothing to do.
            let table = session.create(Ours, &Shape::Orders.create(&WRITE_ONLY))?;
            session.run_alone(&table, &write, Expect::Nothing)?;
            measure(session, "their full compaction", &table, &Operation::Compact)?;
            check(session, &table, Shape::Orders, rows)?;
        }
        if session.wants(Step::Partitions) {
            let (rows, partitions) = (session.rows, (session.rows / 2_500).max(4));
            let shape = Shape::Partitioned(partitions);
            let table = session.create(Ours, &shape.create(&[]))?;
            let label = format!("generating and writing {rows} rows into {partitions} partitions");
            measure(session, &label, &table, &Operation::WriteGenerated { shape, rows })?;
            check(session, &table, shape, rows)?;
        }
        if session.wants(Step::Index) {
            index(session)?;
        }
    }
    Ok(())
}

fn measure(session: &mut Session, label: &str, table: &Table, operation: &Operation) -> Result<()> {
    let sample = session.run_alone(table, operation, Expect::Nothing)?.total();
    session.report.time(&Line::new(format!("Time of {label}"), None, None), Ours, sample);
    if let Some(peak) = sample.peak_megabytes {
        session.report.figure(format!("Peak MB of {label}"), peak, Target::AtMost(1000.0));
    }
    Ok(())
}

/// A writer loads the whole index to place many rows, so what it takes beyond the same write to a
/// table of those rows alone is the index, with whatever loading it needs.
fn index(session: &mut Session) -> Result<()> {
    let (shape, few, many) = (Shape::Orders, session.rows / 5, session.rows * 4);
    let mut peak_with = |rows| -> Result<Option<f64>> {
        let table = session.create(Ours, &shape.create(&[("write-only", "true")]))?;
        session.run_alone(&table, &Operation::WriteGenerated { shape, rows }, Expect::Nothing)?;
        // These repeat rows that the table has.
        let again = Operation::WriteGenerated { shape, rows: few };
        let outcome = session.run_alone(&table, &again, Expect::Nothing)?;
        check(session, &table, shape, rows)?;
        Ok(outcome.peak_megabytes)
    };
    if let (Some(small), Some(large)) = (peak_with(few)?, peak_with(many)?) {
        let label = format!("Dynamic-bucket index of {many} keys: peak bytes a key");
        session.report.figure(
            label,
            (large - small) * 1e6 / (many - few) as f64,
            Target::AtMost(10.0),
        );
    }
    Ok(())
}

fn check(session: &Session, table: &Table, shape: Shape, rows: u64) -> Result<()> {
    let model = History::load_only(shape, rows).digest(|_| true);
    session.run_alone(table, &Operation::Stream, Expect::Rows(model)).map(drop)
}
