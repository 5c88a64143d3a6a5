//! `FROM 'path'`: local Parquet, CSV and JSON Lines files as tables.
//!
//! DataFusion's own text readers guess types from the first rows, and turn `007` into 7 and long
//! numbers into floats. `paimon-files` reads the whole file first, and loses nothing.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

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
use paimon_core::{DataType, ErrorKind, Field, Schema, TypeKind};
use paimon_files::{Format, ReadOptions, TextFile};

use super::error::{Failure, Result};
use crate::external;

/// Which types the columns of a CSV file get.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Typing {
    Guessed,
    Text,
}

pub(super) async fn open(
    path: &str,
    typing: Typing,
    state: &SessionState,
) -> Result<Arc<dyn TableProvider>> {
    let blame = |failure| in_file(failure, path);
    if path.contains("://") {
        return Err(Failure::unsupported("reading a file by its URL"));
    }
    match Format::of(Path::new(path)).map_err(|error| blame(error.into()))? {
        Format::Parquet => parquet(path, state).await.map_err(blame),
        format => text_file(path.to_owned(), format, typing).await,
    }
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

async fn text_file(path: String, format: Format, typing: Typing) -> Result<Arc<dyn TableProvider>> {
    let open = move || TextPartition::open(&path, format, typing);
    let opened = SpawnedTask::spawn_blocking(open).join_unwind().await;
    let partition =
        opened.map_err(|error| Failure::new(ErrorKind::Internal, error.to_string()))??;
    Ok(Arc::new(StreamingTable::try_new(partition.schema.clone(), vec![Arc::new(partition)])?))
}

#[derive(Debug, Clone)]
struct TextPartition {
    file: Arc<TextFile>,
    fields: Vec<Option<Field>>,
    schema: SchemaRef,
}

impl TextPartition {
    fn open(path: &str, format: Format, typing: Typing) -> Result<Self> {
        let file = TextFile::open(path, format, ReadOptions::default())?;
        file.confirm_header()?;
        let field = |(index, name)| {
            let kind = match typing == Typing::Text && format == Format::Csv {
                true => None,
                false => match file.guess(index) {
                    Err(doubt) if format == Format::Csv => {
                        tracing::warn!("{doubt}; here the column is text");
                        None
                    }
                    kind => kind?,
                },
            };
            Ok(Field::new(name, DataType::new(kind.unwrap_or(TypeKind::STRING))))
        };
        let schema = Schema::new(file.names().enumerate().map(field).collect::<Result<Vec<_>>>()?);
        let fields = schema.fields.iter().cloned().map(Some).collect();
        Ok(Self { file: Arc::new(file), fields, schema: schema.to_arrow() })
    }
}

impl PartitionStream for TextPartition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut builder = RecordBatchReceiverStreamBuilder::new(self.schema.clone(), 2);
        let (Self { file, fields, .. }, sender) = (self.clone(), builder.tx());
        builder.spawn_blocking(move || {
            let rows = context.session_config().batch_size();
            file.read(&fields, rows, &mut |batch| sender.blocking_send(Ok(batch)).is_ok())
                .map_err(external)
        });
        builder.build()
    }
}
