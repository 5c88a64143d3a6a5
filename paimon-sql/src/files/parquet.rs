//! Parquet files that DataFusion reads: in parallel, pruned, and on a cluster's executors.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{ScalarValue, Statistics};
use datafusion::datasource::TableType;
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::Expr;
use datafusion::object_store::ObjectStoreExt;
use datafusion::object_store::path::Path;
use datafusion::physical_plan::ExecutionPlan;
use paimon_core::{DataType, Field, Schema, TypeKind};
use paimon_files::{FolderColumn, InputFile};

use crate::error::Result;

#[derive(Debug)]
pub(super) struct ParquetFiles {
    format: ParquetFormat,
    schema: TableSchema,
    files: FileGroup,
    statistics: Statistics,
}

impl ParquetFiles {
    /// `None` unless DataFusion gets all of their values right, and their folders are alike.
    pub(super) async fn open(files: &[InputFile], state: &SessionState) -> Result<Option<Self>> {
        let rows: Option<u64> = files.iter().map(InputFile::plain_rows).sum();
        let Some((rows, folders)) = rows.zip(folder_fields(files)) else { return Ok(None) };
        let store = state.runtime_env().object_store(ObjectStoreUrl::local_filesystem())?;
        let (mut objects, mut partitioned) = (Vec::new(), Vec::new());
        for file in files {
            let path = Path::from_filesystem_path(file.path()).map_err(DataFusionError::from)?;
            let object = store.head(&path).await.map_err(DataFusionError::from)?;
            let value = |(folder, field): (&FolderColumn, &Field)| {
                Ok(ScalarValue::try_from_array(&folder.array(field, 1)?, 0)?)
            };
            let values = file.folders().iter().zip(&folders).map(value).collect::<Result<_>>()?;
            partitioned.push(PartitionedFile::from(object.clone()).with_partition_values(values));
            objects.push(object);
        }
        let format = |prunes: bool| {
            let mut settings = state.default_table_options().parquet;
            (settings.global.pruning, settings.global.enable_page_index) = (prunes, prunes);
            settings.global.coerce_int96 = Some("us".into());
            ParquetFormat::new().with_options(settings)
        };
        let own = format(true).infer_schema(state, &store, &objects).await?;
        // Bounds leave NaN out, so pruning by them would lose rows that a filter keeps.
        let has_floats = own.flattened_fields().iter().any(|field| field.data_type().is_floating());
        let folders = Schema::new(folders).to_arrow().fields().clone();
        let schema = TableSchema::builder(own).with_table_partition_cols(folders).build();
        let statistics = Statistics::new_unknown(schema.table_schema())
            .with_num_rows(Precision::Exact(rows as usize));
        Ok(Some(Self {
            format: format(!has_floats),
            schema,
            files: FileGroup::new(partitioned),
            statistics,
        }))
    }
}

/// `None` unless all files have the same columns in their folders.
fn folder_fields(files: &[InputFile]) -> Option<Vec<Field>> {
    fn names(file: &InputFile) -> impl Iterator<Item = &String> {
        file.folders().iter().map(|folder| &folder.name)
    }
    let first = files.first()?;
    let field = |(at, name): (usize, &String)| {
        let kinds = files.iter().filter_map(|file| file.folders()[at].kind());
        let kind = kinds.reduce(|one, other| if one == other { one } else { TypeKind::STRING });
        Field::new(name, DataType::new(kind.unwrap_or(TypeKind::STRING)))
    };
    let are_alike = files.iter().all(|file| names(file).eq(names(first)));
    are_alike.then(|| names(first).enumerate().map(field).collect())
}

#[async_trait]
impl TableProvider for ParquetFiles {
    fn schema(&self) -> SchemaRef {
        self.schema.table_schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// Filters reach the files when the physical plan is optimized.
    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let source = self.format.file_source(self.schema.clone());
        let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), source)
            .with_file_groups(self.files.clone().split_files(state.config().target_partitions()))
            .with_statistics(self.statistics.clone())
            .with_projection_indices(projection.cloned())?
            .with_limit(limit);
        self.format.create_physical_plan(state, config.build()).await
    }
}
