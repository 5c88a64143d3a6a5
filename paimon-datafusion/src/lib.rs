//! Apache Paimon tables and catalogs for DataFusion.
//!
//! [`PaimonTableProvider`] and [`PaimonCatalogProvider`] plug into a `SessionContext` of your own.
//! The crate `paimon-sql` runs statements as a Flink user types them.

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod catalog;
mod convert;
mod error;
mod filter;
mod scan;
mod table;
mod top_rows;
mod write;

pub use catalog::{PaimonCatalogProvider, ViewPlanner};
pub use table::PaimonTableProvider;
pub use top_rows::TopRows;
pub use write::StrictInsert;

use error::external;

/// What `paimon-sql` and `paimon-cluster` build on. No promise of stability covers it.
#[doc(hidden)]
pub mod internals {
    pub use crate::convert::{Convert, convert, nullable};
    pub use crate::error::external;
    pub use crate::filter::{digits, translate};
    pub use crate::scan::ScanExec;
    pub use crate::write::{WriteTarget, abandon, begin_insert, reserve_buffer};
}
