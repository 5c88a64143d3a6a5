//! The one pipeline, from a [`Source`] of changes into the tables of a database.
//!
//! A source pushes definitions and rows into a [`Lake`], and tells it where transactions end. A
//! *round* commits every changed table at one position of the source. Each commit holds a `Record`,
//! and the records are all the state that there is: after a kill or an outage, the lake is loaded
//! from them and the source runs again.

mod computed;
mod copy;
mod definitions;
mod direct;
mod engines;
mod evolution;
mod job;
mod lake;
mod load;
mod naming;
mod progress;
mod record;
mod request;
mod rounds;
mod rows;
mod shape;
mod source;
mod table;
mod target;
mod updates;

pub use computed::ComputedColumn;
pub(crate) use copy::{Copier, CopyAgain, CopyRows, copy_workers};
pub use job::SyncJob;
pub(crate) use lake::{Lake, TableId};
pub use progress::{CopyProgress, SyncProgress};
pub use request::{SyncRequest, TypeMapping};
pub(crate) use rows::{Changes, Rows};
pub(crate) use source::{
    Outage, Source, SourceColumn, SourceName, SourceTable, Traits, ends_run, is_outage, outage,
};
pub(crate) use table::LakeTable;
