//! Spark's `COPY INTO`. The files are read and written as a format table's.

mod load;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray};
use paimon_core::{
    ErrorKind, Field, ScanRequest, Schema, Table, TextDialect, WriteMode, masked_location,
};

use super::SqlSession;
use super::create_table::take_columns;
use super::error::{Failure, Result};
use super::insert::write_plan;
use super::plan::with_distinct_names;
use super::syntax::{FileFormat, Unload};

impl SqlSession {
    pub(super) async fn unload(&self, statement: Unload) -> Result<RecordBatch> {
        let Unload { location, query, mut format, overwrites } = statement;
        let (rows, mut columns) =
            (with_distinct_names(self.plan_query(query).await?)?, Schema::default());
        take_columns(&rows, &mut columns)?;
        format.options.insert("dynamic-partition-overwrite".into(), "false".into());
        let folder = self.files_as_table(&location, &format, columns.fields)?;
        let count_files =
            async || folder.scan(ScanRequest::default()).await.map(|it| it.splits().len());
        let shown = masked_location(&location).to_string();
        let mode = match overwrites {
            true => WriteMode::Overwrite { partition: Vec::new() },
            false if count_files().await? == 0 => WriteMode::Append,
            false => {
                let message =
                    format!("'{shown}' has files already; add OVERWRITE = TRUE to replace them");
                return Err(Failure::new(ErrorKind::AlreadyExists, message));
            }
        };
        let written = self.run_write(&write_plan(folder.clone(), mode, rows)).await?;
        Ok(RecordBatch::try_from_iter([
            ("output_path", Arc::new(StringArray::from(vec![shown])) as ArrayRef),
            ("file_count", Arc::new(Int32Array::from(vec![count_files().await? as i32]))),
            ("rows_written", Arc::new(Int64Array::from(vec![written as i64]))),
        ])?)
    }

    fn files_as_table(
        &self,
        location: &str,
        format: &FileFormat,
        fields: Vec<Field>,
    ) -> Result<Table> {
        let mut schema = Schema::new(fields).with_option("path", location);
        schema.options.extend(format.options.clone());
        let dialect =
            if format.is_multi_line { TextDialect::SparkMultiLine } else { TextDialect::Spark };
        let table = Table::over_files(
            "of COPY INTO",
            dialect.given_to(schema),
            &self.catalogs.storage_options(),
        )?;
        Ok(table.with_controls(self.catalogs.controls())?)
    }
}
