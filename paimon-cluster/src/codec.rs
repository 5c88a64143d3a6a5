//! Adds Paimon's operator and its functions to what Ballista can send.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use paimon_core::Field;
use paimon_core::cluster::Worker;
use paimon_datafusion::internals::{Convert, external};
use paimon_sql::internals::{Checked, Declared, PeriodStart, aggregate_function, scalar_function};

use super::step::{Step, StepExec};

/// No Protocol Buffers message starts with a zero. A step's letter, the length of its task, the task
/// and its schema follow.
const MARK: &[u8] = b"\0paimon";

#[derive(Debug, Default)]
pub(super) struct Codec {
    pub stock: BallistaPhysicalExtensionCodec,
    pub worker: Option<Worker>,
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(exec) = node.downcast_ref::<StepExec>() else {
            return self.stock.try_encode(node, out, converter);
        };
        let (letter, task): (_, &[u8]) = match &exec.step {
            Step::Read => (b'r', &[]),
            Step::Compact => (b'c', &[]),
            Step::Route(task) => (b'o', task),
            Step::Write(task) => (b'w', task),
        };
        out.extend([MARK, &[letter], &(task.len() as u64).to_le_bytes(), task].concat());
        Ok(StreamWriter::try_new(out, &node.schema())?.finish()?)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Some(own) = bytes.strip_prefix(MARK) else {
            return self.stock.try_decode(bytes, inputs, context, converter);
        };
        let parts = own.split_first().and_then(|(letter, rest)| {
            let (length, rest) = rest.split_first_chunk()?;
            Some((*letter, rest.split_at_checked(u64::from_le_bytes(*length) as usize)?))
        });
        let (step, schema) = match parts {
            Some((b'r', (_, schema))) => (Step::Read, schema),
            Some((b'c', (_, schema))) => (Step::Compact, schema),
            Some((b'o', (task, schema))) => (Step::Route(task.to_vec()), schema),
            Some((b'w', (task, schema))) => (Step::Write(task.to_vec()), schema),
            _ => return exec_err!("the processes of a cluster must be of one release"),
        };
        let mut exec =
            StepExec::new(step, inputs.to_vec(), StreamReader::try_new(schema, None)?.schema());
        exec.worker = self.worker.clone();
        Ok(Arc::new(exec))
    }

    fn try_encode_udf(&self, function: &ScalarUDF, out: &mut Vec<u8>) -> Result<()> {
        if let Some(Convert { field, .. }) = function.inner().downcast_ref() {
            out.extend(
                serde_json::json!([field.name, field.data_type.to_string()]).to_string().bytes(),
            );
        } else if function.inner().is::<Declared>() {
            out.extend(DECLARED);
        } else if own_function(function.name()).is_some() {
            out.extend(MARK);
        }
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        if let Some(function) = scalar_function(name).filter(|_| bytes == DECLARED) {
            return Ok(function);
        }
        if let Some(function) = own_function(name) {
            return Ok(Arc::new(function));
        }
        let Ok([column, data_type]) = serde_json::from_slice::<[String; 2]>(bytes) else {
            return self.stock.try_decode_udf(name, bytes);
        };
        Ok(Arc::new(Convert::to(&Field::new(column, data_type.parse().map_err(external)?))))
    }

    /// Without the mark, an executor would take DataFusion's function of the same name.
    fn try_encode_udaf(&self, function: &AggregateUDF, out: &mut Vec<u8>) -> Result<()> {
        if aggregate_function(function.name()).is_some_and(|own| *own == *function) {
            out.extend(DECLARED);
        }
        Ok(())
    }

    fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>> {
        match bytes {
            DECLARED if let Some(function) = aggregate_function(name) => Ok(function),
            _ => self.stock.try_decode_udaf(name, bytes),
        }
    }
}

/// Marks a function of Flink's, of which DataFusion may have another under the same name.
const DECLARED: &[u8] = b"declared";

/// Those that their name says all about.
fn own_function(name: &str) -> Option<ScalarUDF> {
    Checked::named(name).or_else(|| (name == PeriodStart::NAME).then(PeriodStart::function))
}
