//! `FROM 'path'`: local Parquet, CSV and JSON Lines files as tables.
//!
//! DataFusion's own text readers guess types from the first rows, and turn `007` into 7 and long
//! numbers into floats. `paimon-files` reads the whole file first, and loses nothing.

mod parquet;
mod streamed;
mod typing;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::error::ArrowError;
use datafusion::catalog::TableProvider;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use paimon_core::{ErrorKind, Schema};
use paimon_files::{Format, InputFile, ReadOptions, Role};
use parquet::ParquetFiles;
pub(super) use typing::Typing;

use super::error::{Failure, Result};

pub(super) async fn open(
    path: &str,
    typing: &Typing,
    state: &SessionState,
) -> Result<Arc<dyn TableProvider>> {
    let blame = |failure| in_file(failure, path);
    if path.contains("://") {
        return Err(Failure::unsupported("reading a file by its URL"));
    }
    let format = Format::of(Path::new(path)).map_err(|error| blame(error.into()))?;
    let pattern = path.to_owned();
    let opened = SpawnedTask::spawn_blocking(move || {
        let paths = paimon_files::files_matching(&pattern)?.into_iter();
        paths.map(|path| InputFile::open(path, format, ReadOptions::default())).collect()
    });
    let opened = opened.join_unwind().await;
    let files: paimon_core::Result<Vec<_>> =
        opened.map_err(|error| Failure::new(ErrorKind::Internal, error.to_string()))?;
    let (files, is_text) = (files?, format != Format::Parquet);
    if let Some(table) = ParquetFiles::open(&files, state).await.map_err(blame)? {
        return Ok(Arc::new(table));
    }
    let find =
        |schema: &Schema, name: &str| schema.fields.iter().position(|field| field.name == name);
    let role = |schema: &Schema, column: usize| match is_text {
        true => typing.role(&schema.fields[column].name),
        false => Role::Value,
    };
    let on_doubt = |doubt| match format {
        Format::Csv => {
            tracing::warn!("{doubt}; here the column is text");
            Ok(())
        }
        _ => Err(doubt),
    };
    let mut columns = paimon_files::common_columns(&files, find, role, on_doubt)?;
    if columns.fields.is_empty() {
        return Err(blame(Failure::invalid("it is empty, so it has no columns")));
    }
    if is_text {
        typing.apply(&mut columns);
    }
    Ok(Arc::new(streamed::table(files, columns)?))
}

fn in_file(failure: Failure, path: &str) -> Failure {
    failure.within(format_args!("file '{path}'"))
}

/// Makes decoding errors name the Parquet files that `plan` reads; DataFusion's own name none.
pub(super) fn blame(plan: &LogicalPlan) -> Result<impl Fn(DataFusionError) -> Failure + use<>> {
    let mut paths = BTreeSet::new();
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && source_as_provider(&scan.source).is_ok_and(|table| table.is::<ParquetFiles>())
        {
            paths.insert(scan.table_name.table().to_owned());
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    let paths = Vec::from_iter(paths).join("' or '");
    Ok(move |error: DataFusionError| {
        let is_decoding = match error.find_root() {
            DataFusionError::ArrowError(error, _) => matches!(**error, ArrowError::ParquetError(_)),
            other => matches!(other, DataFusionError::ParquetError(_)),
        };
        if is_decoding && !paths.is_empty() { in_file(error.into(), &paths) } else { error.into() }
    })
}
