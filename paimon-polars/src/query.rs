//! Gives the scans of one `collect` the same pins.
//!
//! Polars tells a scan nothing of its query. But each `collect` plans all scans on one thread
//! before it runs any, and a frame can have a say in its planning.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use paimon_core::{Pins, Table};
use polars::prelude::{
    DslPlan, LazyFrame, OptFlags, PlanCallback, PolarsResult, ScanArgsAnonymous,
};

use crate::scan::TableScan;
use crate::to_polars_error;

/// The query that a thread planned last.
#[derive(Default)]
struct Planning {
    /// The version of the arena that Polars builds its plan in.
    arena: u32,
    pins: Pins,
    /// Each table as it was opened, and its scan. Polars reads equal subplans once, and tells
    /// scans by their addresses.
    scans: Vec<(Weak<Table>, Weak<TableScan>)>,
}

thread_local! {
    static PLANNING: RefCell<Planning> = RefCell::default();
}

pub(crate) fn lazy_frame(table: Table) -> PolarsResult<LazyFrame> {
    let unpinned = frame_of(Arc::new(TableScan::new(table.clone())))?;
    if table.pins().is_some() {
        return Ok(unpinned);
    }
    let table = Arc::new(table);
    Ok(unpinned.pipe_with_schema(PlanCallback::new(move |(mut inputs, _): (Vec<DslPlan>, _)| {
        match inputs.swap_remove(0) {
            DslPlan::IR { version, opt_flags: Some(flags), .. }
                if flags.bits() != OptFlags::schema_only().bits() =>
            {
                let scan = PLANNING.with_borrow_mut(|planning| planning.scan(version, &table))?;
                Ok(frame_of(scan)?.logical_plan)
            }
            // A plan that was made for its schema is kept, and may run at any later time.
            unpinned => Ok(unpinned),
        }
    })))
}

impl Planning {
    fn scan(&mut self, arena: u32, table: &Arc<Table>) -> PolarsResult<Arc<TableScan>> {
        if self.arena != arena || self.pins.is_used() {
            *self = Self { arena, ..Self::default() };
        }
        self.scans.retain(|(_, scan)| scan.strong_count() > 0);
        let known = self.scans.iter().find(|(known, _)| known.as_ptr() == Arc::as_ptr(table));
        if let Some(scan) = known.and_then(|(_, scan)| scan.upgrade()) {
            return Ok(scan);
        }
        let scan = Arc::new(TableScan::new(table.with_pins(&self.pins).map_err(to_polars_error)?));
        self.scans.push((Arc::downgrade(table), Arc::downgrade(&scan)));
        Ok(scan)
    }
}

fn frame_of(scan: Arc<TableScan>) -> PolarsResult<LazyFrame> {
    let args = ScanArgsAnonymous { name: "PAIMON", ..ScanArgsAnonymous::default() };
    LazyFrame::anonymous_scan(scan, args)
}
