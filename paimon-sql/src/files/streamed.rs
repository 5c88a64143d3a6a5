//! Files that `paimon-files` reads, one after another.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, new_null_array};
use datafusion::arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::PartitionStream;
use paimon_core::Schema;
use paimon_datafusion::internals::external;
use paimon_files::InputFile;

use crate::error::Result;

pub(super) fn table(files: Vec<InputFile>, columns: Schema) -> Result<StreamingTable> {
    let schema = columns.to_arrow();
    let partition =
        Files { files: files.into(), columns: Arc::new(columns), schema: schema.clone() };
    Ok(StreamingTable::try_new(schema, vec![Arc::new(partition)])?)
}

#[derive(Debug, Clone)]
struct Files {
    files: Arc<[InputFile]>,
    columns: Arc<Schema>,
    schema: SchemaRef,
}

impl PartitionStream for Files {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut builder = RecordBatchReceiverStreamBuilder::new(self.schema.clone(), 2);
        let (Self { files, columns, schema }, sender) = (self.clone(), builder.tx());
        builder.spawn_blocking(move || {
            let rows = context.session_config().batch_size();
            let mut send = |batch: RecordBatch| {
                let column = |field: &FieldRef| {
                    let nulls = || new_null_array(field.data_type(), batch.num_rows());
                    batch.column_by_name(field.name()).cloned().unwrap_or_else(nulls)
                };
                let all = RecordBatch::try_new(
                    schema.clone(),
                    schema.fields().iter().map(column).collect(),
                );
                sender.blocking_send(all.map_err(Into::into)).is_ok()
            };
            for file in files.iter().take_while(|_| !sender.is_closed()) {
                let field = |name: &String| {
                    columns.fields.iter().find(|field| field.name == *name).cloned()
                };
                let targets = Vec::from_iter(file.names().iter().map(field));
                file.read(&targets, rows, &mut send).map_err(external)?;
            }
            Ok(())
        });
        builder.build()
    }
}
