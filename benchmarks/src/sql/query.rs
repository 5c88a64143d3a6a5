//! The scan and the sum in a plain DataFusion session, over a table or over Parquet files.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use datafusion::common::cast::{as_float64_array, as_string_view_array};
use datafusion::functions_aggregate::sum::sum;
use datafusion::prelude::{ParquetReadOptions, SessionContext, col};
use paimon_datafusion::PaimonTableProvider;
use tokio::runtime::Runtime;

use crate::data::Digest;
use crate::native::{table, timed};
use crate::protocol::{Answer, Question, Warehouse};

pub(crate) fn run(
    warehouse: &Warehouse,
    question: Question,
    files: Option<Vec<PathBuf>>,
) -> Result<Answer> {
    let (runtime, context) = (Runtime::new()?, SessionContext::new());
    let work = async {
        let rows = match files {
            None => {
                let table = table::open(warehouse).await?;
                context.read_table(Arc::new(PaimonTableProvider::new(table)))?
            }
            Some(files) => {
                let files = Vec::from_iter(files.iter().map(|file| file.display().to_string()));
                let rows = context.read_parquet(files, ParquetReadOptions::default()).await?;
                // Paimon's own columns start with an underscore.
                let mut columns = rows.schema().columns();
                columns.retain(|column| !column.name.starts_with('_'));
                rows.select(columns.into_iter().map(col))?
            }
        };
        let rows = match question {
            Question::Scan => rows,
            Question::Sum => rows.aggregate(vec![col("status")], vec![sum(col("amount"))])?,
        };
        Ok(rows.collect().await?)
    };
    let (batches, mut answer) = timed(|| runtime.block_on(work))?;
    match question {
        Question::Scan => answer.digest = Some(Digest::of_batches(&batches)?),
        Question::Sum => {
            for batch in &batches {
                let statuses = as_string_view_array(batch.column(0))?.iter().flatten();
                let totals = as_float64_array(batch.column(1))?.values().iter().copied();
                answer.sums.get_or_insert_default().extend(statuses.map(String::from).zip(totals));
            }
        }
    }
    Ok(answer)
}
