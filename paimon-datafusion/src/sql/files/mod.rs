//! `FROM 'path'`: local Parquet, CSV and JSON Lines files as tables.
//!
//! DataFusion's own text readers guess types from the first rows, and turn `007` into 7 and long
//! numbers into floats. These read the whole file first and choose types that lose nothing.

mod csv;
mod guess;
mod json;
mod text;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::error::ArrowError;
use datafusion::catalog::TableProvider;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl,
};
use datafusion::datasource::source_as_provider;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::PartitionStream;
use paimon_core::ErrorKind;

use super::error::{Failure, Result};
use crate::external;

/// Which types the columns of a CSV file get.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Typing {
    Guessed,
    Text,
}

/// A text file whose layout is known.
trait TextFile: Debug + Send + Sync {
    fn schema(&self) -> &SchemaRef;
    /// Hands over batches of at most `rows` rows, for as long as `consume` returns true.
    fn read(&self, rows: usize, consume: &mut dyn FnMut(RecordBatch) -> bool) -> Result<()>;
}

pub(super) async fn open(
    path: &str,
    typing: Typing,
    state: &SessionState,
) -> Result<Arc<dyn TableProvider>> {
    let extension = Path::new(path).extension().unwrap_or_default().to_ascii_lowercase();
    let opened = match extension.to_str().unwrap_or_default() {
        _ if path.contains("://") => return Err(Failure::unsupported("reading a file by its URL")),
        "parquet" | "parq" | "pq" => parquet(path, state).await,
        "csv" | "tsv" | "txt" => {
            text_file(path, move |path| csv::CsvFile::open(path, typing)).await
        }
        "json" | "jsonl" | "ndjson" => text_file(path, json::JsonFile::open).await,
        _ => Err(Failure::invalid("the name must end in .parquet, .csv, .tsv, .json or .jsonl")),
    };
    opened.map_err(|failure| in_file(failure, path))
}

fn in_file(failure: Failure, path: &str) -> Failure {
    failure.within(format_args!("file '{path}'"))
}

/// Makes decoding errors name the Parquet files that `plan` reads; DataFusion's own name none.
pub(super) fn blame(plan: &LogicalPlan) -> Result<impl Fn(DataFusionError) -> Failure + use<>> {
    let mut paths = BTreeSet::new();
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && source_as_provider(&scan.source).is_ok_and(|table| table.is::<ListingTable>())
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

async fn parquet(path: &str, state: &SessionState) -> Result<Arc<dyn TableProvider>> {
    // A name that exists is no pattern, even if it has brackets.
    let url = match std::fs::canonicalize(path).map(url::Url::from_file_path) {
        Ok(Ok(url)) => ListingTableUrl::try_new(url, None)?,
        _ if path.contains(['*', '?', '[']) => ListingTableUrl::parse(path)?,
        _ => return Err(Failure::new(ErrorKind::NotFound, "there is no such file")),
    };
    let listing = |prunes: bool| {
        let mut settings = state.default_table_options().parquet;
        (settings.global.pruning, settings.global.enable_page_index) = (prunes, prunes);
        let format = ParquetFormat::new().with_options(settings);
        ListingOptions::new(Arc::new(format)).with_file_extension("")
    };
    let schema = listing(true).infer_schema(state, &url).await?;
    if schema.fields().is_empty() {
        return Err(Failure::invalid("it is empty, or no file has such a name"));
    }
    // Bounds leave NaN out, so pruning by them would lose rows that a filter keeps.
    let has_floats = schema.flattened_fields().iter().any(|field| field.data_type().is_floating());
    let config = ListingTableConfig::new(url).with_listing_options(listing(!has_floats));
    Ok(Arc::new(ListingTable::try_new(config.with_schema(schema))?))
}

async fn text_file<F: TextFile + 'static>(
    path: &str,
    open: impl FnOnce(PathBuf) -> Result<F> + Send + 'static,
) -> Result<Arc<dyn TableProvider>> {
    let owned = PathBuf::from(path);
    let file = SpawnedTask::spawn_blocking(move || open(owned)).join_unwind().await;
    let file = file.map_err(|error| Failure::new(ErrorKind::Internal, error.to_string()))??;
    let schema = file.schema().clone();
    let partition = TextPartition { path: path.to_owned(), file: Arc::new(file) };
    Ok(Arc::new(StreamingTable::try_new(schema, vec![Arc::new(partition)])?))
}

#[derive(Debug, Clone)]
struct TextPartition {
    path: String,
    file: Arc<dyn TextFile>,
}

impl PartitionStream for TextPartition {
    fn schema(&self) -> &SchemaRef {
        self.file.schema()
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut builder = RecordBatchReceiverStreamBuilder::new(self.schema().clone(), 2);
        let (Self { path, file }, sender) = (self.clone(), builder.tx());
        builder.spawn_blocking(move || {
            let rows = context.session_config().batch_size();
            file.read(rows, &mut |batch| sender.blocking_send(Ok(batch)).is_ok())
                .map_err(|failure| external(in_file(failure, &path).0))
        });
        builder.build()
    }
}
