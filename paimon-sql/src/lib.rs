//! Paimon's SQL, as a Flink user types it: see [`SqlSession`].
//!
//! `syntax` turns text into statements, `plan` turns queries into DataFusion plans, and the other
//! modules each run one family of statements.

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod call;
mod cancel;
mod catalogs;
mod computed;
mod copy_into;
mod create_table;
mod ddl;
mod details;
mod edit;
mod error;
mod export;
mod files;
mod functions;
mod incremental;
mod insert;
mod materialized;
mod merge_schema;
mod outcome;
mod overflow;
mod partitions;
mod plan;
mod readers;
mod remote;
mod replace_table;
mod session;
mod settings;
mod show;
mod spelling;
mod statement_set;
mod streaming;
mod syntax;
mod table_options;
mod tags;
mod temporary;
mod time_zone;
mod user_functions;
mod views;

pub use materialized::Refresh;
pub use outcome::{Outcome, Rows};
pub use remote::Remote;
pub use session::SqlSession;
pub use streaming::Jobs;
pub use syntax::{Script, Statement};
pub use views::plan_view;

/// What `paimon-cluster` sends, what the command prints with, and the generated pages. No
/// promise of stability covers it.
#[doc(hidden)]
pub mod internals {
    pub use crate::functions::{
        Declared, aggregate_function, functions_page, procedures_page, scalar_function,
    };
    pub use crate::overflow::Checked;
    pub use crate::plan::period::PeriodStart;
    pub use crate::spelling::{Column, csv_header, csv_lines, json_lines};
}

/// Options of a table or catalog.
type Options = std::collections::BTreeMap<String, String>;

/// A default as it is stored, less the quotes that a text has there.
fn unquoted(default: &str) -> &str {
    default.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(default)
}
