//! The merged scan and the sum in each engine, beside that engine's own Parquet reader.
//!
//! The floor reads the table's columns from the same files, and does not merge them.

use anyhow::Result;

use super::{WRITE_ONLY, load, repeated, upserts};
use crate::data::{History, Shape};
use crate::protocol::{Operation, Question};
use crate::report::Line;
use crate::session::{Expect, Session};
use crate::worker::Contender::{ArrowRs, DuckDb, Ours, Polars, PythonDataFusion};

pub(super) fn run(session: &mut Session) -> Result<()> {
    let history = History::with_upserts(Shape::Orders, session.rows, 10);
    let (data, sums, unmerged_sums) =
        (session.dataset(history)?, history.sums(), history.unmerged_sums());
    let table = session.create(Ours, &Shape::Orders.create(&WRITE_ONLY))?;
    for write in [load(&data), upserts(&data, false)] {
        session.run(Ours, &table, &write, Expect::Nothing)?;
    }
    let files = table.data_files()?;
    let unmerged_rows = Expect::RowCount(history.rows_written());
    let reads = [
        ("Merged scan", Question::Scan, 1.25, Expect::Rows(data.merged), unmerged_rows),
        ("Sum by status", Question::Sum, 2.5, Expect::Sums(&sums), Expect::Sums(&unmerged_sums)),
    ];
    for (name, engine) in [
        ("Python's Polars", Polars),
        ("DuckDB", DuckDb),
        ("DataFusion", Ours),
        ("Python's DataFusion", PythonDataFusion),
    ] {
        for _ in 0..session.rounds {
            for (label, question, target, merged, unmerged) in reads {
                let line = Line::new(format!("{label} in {name}"), Some(target), None);
                // The report has one column for floors, whoever reads.
                for (column, files, expect) in
                    [(ArrowRs, Some(files.clone()), unmerged), (Ours, None, merged)]
                {
                    let query = Operation::Query { question, files };
                    let is_dev = session.settings.dev;
                    let sample = repeated(is_dev, || session.run(engine, &table, &query, expect))?;
                    session.report.time(&line, column, sample);
                }
            }
        }
        session.stop_workers();
    }
    Ok(())
}
