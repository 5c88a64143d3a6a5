//! A table joined with itself, in a SQL session and in plain DataFusion.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::RecordBatch;
use datafusion::prelude::SessionContext;
use paimon_core::block_on;
use paimon_datafusion::PaimonTableProvider;
use paimon_sql::SqlSession;
use tokio::runtime::Runtime;

use crate::native::table;
use crate::protocol::{Answer, Warehouse};

/// `contenders.py` has the same.
const DIFFERENCES: &str = "SELECT a.id FROM t a JOIN t b ON a.id = b.id WHERE a.amount <> b.amount";

pub(crate) fn in_sql(warehouse: &Warehouse, runs: u64) -> Result<Answer> {
    let (runtime, catalog) = (Runtime::new()?, block_on(table::catalog(warehouse))?);
    let mut session = SqlSession::new(catalog);
    count_mixed(runs, || Ok(runtime.block_on(session.run(DIFFERENCES))?))
}

pub(crate) fn in_datafusion(warehouse: &Warehouse, runs: u64) -> Result<Answer> {
    let (runtime, context) = (Runtime::new()?, SessionContext::new());
    let provider = PaimonTableProvider::new(block_on(table::open(warehouse))?);
    context.register_table("t", Arc::new(provider))?;
    count_mixed(runs, || {
        Ok(runtime.block_on(async { context.sql(DIFFERENCES).await?.collect().await })?)
    })
}

fn count_mixed(runs: u64, mut join: impl FnMut() -> Result<Vec<RecordBatch>>) -> Result<Answer> {
    let is_mixed = |_| Ok(u64::from(join()?.iter().any(|batch| batch.num_rows() > 0)));
    Ok(Answer { mixed_runs: (0..runs).map(is_mixed).sum::<Result<u64>>()?, ..Answer::default() })
}
