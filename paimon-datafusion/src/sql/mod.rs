//! Paimon's SQL, as a Flink user types it.
//!
//! `syntax` turns text into statements, `plan` turns queries into DataFusion plans, and the other
//! modules each run one family of statements.

mod call;
mod cancel;
mod catalogs;
mod computed;
mod create_table;
mod ddl;
mod edit;
mod error;
mod files;
mod insert;
mod materialized;
mod outcome;
pub(crate) mod overflow;
pub(crate) mod plan;
mod session;
mod settings;
mod show;
mod streaming;
mod syntax;
mod views;

pub use materialized::Refresh;
pub use outcome::{Outcome, Rows};
pub use session::SqlSession;
pub use syntax::{Script, Statement};

/// Options of a table or catalog.
type Options = std::collections::BTreeMap<String, String>;

/// A default as it is stored, less the quotes that a text has there.
fn unquoted(default: &str) -> &str {
    default.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(default)
}
