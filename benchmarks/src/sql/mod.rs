//! The steps that go through DataFusion. They are behind the feature `sql`, because of what it takes
//! to compile.

pub(crate) mod edits;
pub(crate) mod lakes;
pub(crate) mod lineitem;
pub(crate) mod query;
pub(crate) mod self_join;
pub(crate) mod tpch;
mod tpch_queries;
mod tpch_tables;

use std::sync::Arc;

use anyhow::Result;
use paimon_core::Catalog;
use paimon_sql::SqlSession;
use tokio::runtime::Runtime;

use crate::data::Digest;
use crate::native::timed;
use crate::protocol::Answer;

/// Point reads as `paimon sql` runs them, from the text of the query to its rows.
pub(crate) fn lookup(catalog: Arc<dyn Catalog>, keys: &[i64]) -> Result<Answer> {
    let (runtime, mut session) = (Runtime::new()?, SqlSession::new(catalog));
    let (mut rows, mut seconds) = (Vec::new(), Vec::new());
    for key in keys {
        let query = format!("SELECT * FROM t WHERE id = {key}");
        let (batches, answer) = timed(|| Ok(runtime.block_on(session.run(&query))?))?;
        rows.extend(batches);
        seconds.extend(answer.seconds);
    }
    Ok(Answer { seconds, digest: Some(Digest::of_batches(&rows)?), ..Answer::default() })
}
