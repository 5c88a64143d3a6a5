//! The procedures of `CALL sys.<name>(...)`, in one registry for every engine.

mod arguments;
mod branches;
mod clean_up;
mod columns;
mod compaction;
mod consumers;
mod rollback;
mod statistics;
mod tags;

use std::sync::Arc;

use arguments::Arguments;
use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use futures::future::BoxFuture;

use crate::catalog::Catalog;
use crate::error::{Error, Result, suggestion};
use crate::types::Literal;

struct Procedure {
    name: &'static str,
    /// In Flink's order. A parameter's other spellings follow it after `|`.
    parameters: &'static [&'static str],
    run: for<'a> fn(&'a Arguments<'a>) -> BoxFuture<'a, Result<RecordBatch>>,
}

const FAMILIES: [&[Procedure]; 8] = [
    branches::PROCEDURES,
    clean_up::PROCEDURES,
    columns::PROCEDURES,
    compaction::PROCEDURES,
    consumers::PROCEDURES,
    rollback::PROCEDURES,
    statistics::PROCEDURES,
    tags::PROCEDURES,
];

/// Calls the procedure `sys.<name>`.
///
/// An argument has a name, or goes by position. A table named without a database is in `database`.
pub async fn call_procedure(
    catalog: &dyn Catalog,
    database: &str,
    name: &str,
    arguments: Vec<(Option<String>, Literal)>,
) -> Result<RecordBatch> {
    let all = || FAMILIES.into_iter().flatten();
    let Some(procedure) = all().find(|procedure| procedure.name.eq_ignore_ascii_case(name)) else {
        let hint = suggestion(name, all().map(|procedure| procedure.name));
        return Err(Error::not_found(format!("there is no procedure sys.{name}{hint}")));
    };
    let call = async {
        let arguments = Arguments::bind(catalog, database, procedure.parameters, arguments)?;
        (procedure.run)(&arguments).await
    };
    call.await.map_err(|error| error.within(format_args!("sys.{}", procedure.name)))
}

/// What a procedure with nothing to report returns.
fn success() -> Result<RecordBatch> {
    let result: ArrayRef = Arc::new(StringViewArray::from_iter_values(["Success"]));
    Ok(RecordBatch::try_from_iter([("result", result)])?)
}
