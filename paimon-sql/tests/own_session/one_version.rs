//! A query reads one snapshot of a table, although a commit lands between two of its scans.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::{SessionConfig, SessionContext};
use paimon_core::{Catalog, Identifier};
use paimon_datafusion::PaimonTableProvider;
use paimon_sql::SqlSession;

use crate::{Fixture, lines};

const SETUP: &str = "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v INT) WITH ('bucket' = '1');
    INSERT INTO t VALUES (1, 0); CREATE TABLE sink (v INT)";

/// Has no rows, and adds one to `t.v` whenever a scan of it is planned.
#[derive(Debug)]
struct Rival(Arc<dyn Catalog>);

#[async_trait]
impl TableProvider for Rival {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("v", DataType::Int32, true)]))
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        SqlSession::new(self.0.clone()).run("UPDATE t SET v = v + 1").await.unwrap();
        Ok(Arc::new(EmptyExec::new(self.schema())))
    }
}

/// The rival commits between the planning of the two, whichever comes first.
fn around_rival(first: &str, second: &str) -> String {
    format!("SELECT v FROM {first} UNION ALL SELECT v FROM rival UNION ALL SELECT v FROM {second}")
}

#[tokio::test]
async fn a_statement_reads_one_snapshot_however_it_names_the_table() {
    let fixture = Fixture::new(SETUP).await;
    let mut session = fixture.session();
    session.register_provider("rival", Arc::new(Rival(fixture.catalog.clone())));
    let table = fixture.catalog.table(&Identifier::new("default", "t")).await.unwrap();
    session.register_table("registered", table);
    let setup = "SET 'datafusion.execution.planning_concurrency' = '1';
        CREATE TEMPORARY VIEW seen AS SELECT * FROM t";
    session.run(setup).await.unwrap();
    let others = [
        "t",
        "seen",
        "registered",
        "t$audit_log",
        "t /*+ OPTIONS('read.batch-size' = '7') */",
        "(WITH c AS (SELECT * FROM t) SELECT * FROM c) d",
        "(SELECT (SELECT max(v) FROM t) AS v FROM t) s",
    ];
    for (commits, other) in others.into_iter().enumerate() {
        let rows = lines(&session.run(&around_rival("t", other)).await.unwrap());
        assert_eq!(rows, [commits.to_string(), commits.to_string()], "{other}");
    }
    session.run(&format!("INSERT INTO sink {}", around_rival("t", "t"))).await.unwrap();
    assert_eq!(fixture.run("SELECT v FROM sink").await, ["7", "7"]);

    let files = "(SELECT CAST(sum(record_count) AS INT) AS v FROM t$files) f";
    let rows = lines(&session.run(&around_rival(files, files)).await.unwrap());
    assert_eq!(rows[0], rows[1]);
}

#[tokio::test]
async fn each_collect_of_a_frame_reads_one_snapshot_which_is_the_newest() {
    let config = SessionConfig::new().set_usize("datafusion.execution.planning_concurrency", 1);
    let fixture = Fixture::with_context(SETUP, SessionContext::new_with_config(config)).await;
    let table = fixture.catalog.table(&Identifier::new("default", "t")).await.unwrap();
    let context = &fixture.context;
    context.register_table("t", Arc::new(PaimonTableProvider::new(table))).unwrap();
    context.register_table("rival", Arc::new(Rival(fixture.catalog.clone()))).unwrap();
    let mut commits = 0;
    let mut check = |batches: Vec<_>| {
        assert_eq!(lines(&batches), [commits.to_string(), commits.to_string()]);
        commits += 1;
    };
    // DataFusion applies this filter, and asks for the scan's statistics as it plans it.
    let filtered = "t WHERE abs(v + k) > 0";
    for (first, second) in [("t", "t"), ("paimon.default.t", "t"), (filtered, filtered)] {
        let frame = context.sql(&around_rival(first, second)).await.unwrap();
        check(frame.clone().collect().await.unwrap());
        let waiting = frame.create_physical_plan().await.unwrap();
        let later = frame.collect().await.unwrap();
        check(collect(waiting, context.task_ctx()).await.unwrap());
        check(later);
    }
}
