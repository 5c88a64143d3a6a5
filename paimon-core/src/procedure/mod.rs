//! The procedures of `CALL sys.<name>(...)`, in one registry for every engine.

mod arguments;
mod branches;
mod check;
mod clean_up;
mod columns;
mod compaction;
mod consumers;
mod objects;
mod rollback;
mod statistics;
mod tags;

use std::sync::Arc;

use arguments::{Arguments, Subject};
use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use arrow::datatypes::SchemaRef;
use futures::future::BoxFuture;

use crate::catalog::Catalog;
use crate::error::{Error, Result, suggestion};
use crate::table::Table;
use crate::types::{Literal, Schema};

struct Procedure {
    name: &'static str,
    /// In Flink's order, `table` first. A parameter's other spellings follow it after `|`.
    parameters: &'static [&'static str],
    /// The columns that `run` gives, in SQL.
    result: &'static str,
    run: for<'a> fn(&'a Arguments<'a>) -> BoxFuture<'a, Result<RecordBatch>>,
}

const FAMILIES: [&[Procedure]; 10] = [
    branches::PROCEDURES,
    check::PROCEDURES,
    clean_up::PROCEDURES,
    columns::PROCEDURES,
    compaction::PROCEDURES,
    consumers::PROCEDURES,
    objects::PROCEDURES,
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
    call(Subject::Catalog(catalog, database), name, arguments).await
}

impl Table {
    /// Calls the procedure `sys.<name>` on this table, with the arguments that follow `table`.
    pub async fn call(
        &self,
        name: &str,
        arguments: Vec<(Option<String>, Literal)>,
    ) -> Result<RecordBatch> {
        let context = self.data()?.refreshed().await.map_err(|error| self.context.blame(error))?;
        call(Subject::Table(Self::of(context)), name, arguments).await
    }
}

async fn call(
    subject: Subject<'_>,
    name: &str,
    arguments: Vec<(Option<String>, Literal)>,
) -> Result<RecordBatch> {
    let procedure = find(name)?;
    let call = async {
        let arguments = Arguments::bind(subject, procedure.parameters, arguments)?;
        let result = (procedure.run)(&arguments).await?;
        Ok::<_, Error>(RecordBatch::try_new(procedure_result(name)?, result.columns().to_vec())?)
    };
    call.await.map_err(|error| error.within(format_args!("sys.{}", procedure.name)))
}

/// The columns that a procedure returns, for engines that must know them before it runs.
pub fn procedure_result(name: &str) -> Result<SchemaRef> {
    Ok(Schema::of_columns(find(name)?.result)?.to_arrow())
}

/// What a procedure takes and gives.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ProcedureSummary {
    /// Without `sys.`.
    pub name: &'static str,
    /// In order, each with all its spellings.
    pub parameters: Vec<Vec<&'static str>>,
    /// Its columns, in SQL.
    pub result: &'static str,
}

/// All procedures, by name.
pub fn procedures() -> Vec<ProcedureSummary> {
    let summary = |Procedure { name, parameters, result, .. }: &Procedure| {
        let parameters = parameters.iter().map(|names| names.split('|').collect()).collect();
        ProcedureSummary { name, parameters, result }
    };
    let mut all = Vec::from_iter(FAMILIES.into_iter().flatten().map(summary));
    all.sort_by_key(|procedure| procedure.name);
    all
}

fn find(name: &str) -> Result<&'static Procedure> {
    let all = || FAMILIES.into_iter().flatten();
    all().find(|procedure| procedure.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let hint = suggestion(name, all().map(|procedure| procedure.name));
        Error::not_found(format!("there is no procedure sys.{name}{hint}"))
    })
}

const SUCCESS: &str = "result STRING";

/// What a procedure with nothing to report returns.
fn success() -> Result<RecordBatch> {
    let result: ArrayRef = Arc::new(StringViewArray::from_iter_values(["Success"]));
    Ok(RecordBatch::try_from_iter([("result", result)])?)
}
