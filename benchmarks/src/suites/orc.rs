//! Scans of the ORC files that Java writes.

use anyhow::Result;

use super::{WRITE_ONLY, load, time_read, upserts};
use crate::data::{History, Shape};
use crate::protocol::Operation;
use crate::report::Line;
use crate::session::{Expect, Session};
use crate::worker::Contender::{Java, Ours};

pub(super) fn run(session: &mut Session) -> Result<()> {
    let data = session.dataset(History::with_upserts(Shape::Orders, session.rows, 10))?;
    let loaded = History::load_only(Shape::Orders, session.rows).digest(|_| true);
    let options: Vec<_> = WRITE_ONLY.into_iter().chain([("file.format", "orc")]).collect();
    let tables = session.create_each(&[Ours, Java], &Shape::Orders.create(&options))?;
    // Ours stands in when there are no peers.
    let Some(table) = tables.last() else { return Ok(()) };
    for (label, write, rows) in [
        ("Scan of the load", load(&data), loaded),
        ("Merged scan", upserts(&data, false), data.merged),
    ] {
        session.run(table.owner, table, &write, Expect::Nothing)?;
        let line = Line::new(label, None, Some(2.0));
        for _ in 0..session.rounds {
            for reader in tables.iter().map(|table| table.owner) {
                time_read(session, &line, reader, table, &Operation::Scan, Expect::Rows(rows))?;
            }
        }
    }
    Ok(())
}
