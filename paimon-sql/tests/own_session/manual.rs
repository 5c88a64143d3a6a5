//! The manual's examples in Rust. A documentation test would link DataFusion again for each.

use futures::TryStreamExt;
use paimon_core::{StreamEvent, StreamRequest};

const PAGES: [&str; 3] = [
    include_str!("../../../docs/datafusion.md"),
    include_str!("../../../docs/tables.md"),
    include_str!("../../../docs/streaming.md"),
];

/// The order of imports is rustfmt's, and the tables are in a temporary folder.
#[test]
fn the_pages_hold_the_code_below() {
    let squeezed = |code: &str| {
        let lines = code.lines().filter(|line| !line.trim_start().starts_with("use "));
        lines.flat_map(|line| line.split("// ").next()).flat_map(str::split_whitespace).collect()
    };
    let here: String = squeezed(include_str!("manual.rs"));
    for page in PAGES {
        let blocks = Vec::from_iter(page.split("```").filter_map(|b| b.strip_prefix("rust\n")));
        assert!(!blocks.is_empty());
        for block in blocks {
            let block = block.replace("\"./warehouse\"", "warehouse");
            let block = block.replace("\"warehouse/default.db/orders\"", "&orders");
            assert!(here.contains(&squeezed(&block)), "{block}");
        }
    }
}

#[derive(Default)]
struct Sink {
    rows: usize,
}

impl Sink {
    async fn write(&mut self, batch: datafusion::arrow::array::RecordBatch) -> std::io::Result<()> {
        self.rows += batch.num_rows();
        Ok(())
    }

    /// Ends the loop, which has no other end.
    async fn flush(&mut self) -> std::io::Result<()> {
        Err(std::io::Error::other(format!("{} rows", self.rows)))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_pages_run() -> Result<(), Box<dyn std::error::Error>> {
    use std::collections::BTreeMap;
    use std::sync::Arc;

    use datafusion::prelude::SessionContext;
    use paimon_core::{ScanRequest, Table, WriteMode};
    use paimon_datafusion::{PaimonCatalogProvider, StrictInsert, TopRows};

    let folder = tempfile::tempdir()?;
    let warehouse = folder.path().to_str().unwrap();
    let orders = format!("{warehouse}/quickstart.db/orders");
    let setup = paimon_core::open_catalog([("warehouse".into(), warehouse.into())].into()).await?;
    let quickstart = include_str!("../../../examples/quickstart.sql");
    paimon_sql::SqlSession::new(setup).run(quickstart).await?;

    let options = BTreeMap::from([("warehouse".into(), warehouse.into())]);
    let catalog = paimon_core::open_catalog(options).await?;

    let context = SessionContext::new();
    context.register_catalog("paimon", Arc::new(PaimonCatalogProvider::new(catalog.clone())));
    context.add_analyzer_rule(Arc::new(StrictInsert::default()));
    context.add_optimizer_rule(Arc::new(TopRows::default()));
    context.sql("SELECT * FROM paimon.quickstart.orders").await?.show().await?;

    let mut session = paimon_sql::SqlSession::new(catalog);
    let batches = session.run("USE quickstart; SELECT * FROM orders$snapshots").await?;
    assert_eq!(batches[0].num_rows(), 2);

    let batch = session.run("SELECT 9 AS order_id, '2026-01-09' AS dt").await?.remove(0);
    let keys = batch.clone();
    let table = Table::open(&orders, Default::default()).await?;

    let mut write = table.begin_write(WriteMode::Append).await?;
    write.write(batch).await?;
    write.commit().await?;

    let rows = table.scan(ScanRequest::default()).await?.collect().await?;
    let some = table.lookup(&keys).await?;
    assert_eq!((rows.iter().map(|b| b.num_rows()).sum::<usize>(), some.num_rows()), (5, 1));

    let mut sink = Sink::default();
    let followed: Result<(), Box<dyn std::error::Error>> = async {
        let mut request = StreamRequest::default();
        request.options.insert("consumer-id".into(), "billing".into());
        let mut events = table.stream(request).await?;
        while let Some(event) = events.try_next().await? {
            match event {
                StreamEvent::Changes(batch) => sink.write(batch).await?,
                StreamEvent::Checkpoint(checkpoint) => {
                    sink.flush().await?;
                    checkpoint.acknowledge().await?;
                }
            }
        }
        Ok(())
    }
    .await;
    assert_eq!(followed.unwrap_err().to_string(), "5 rows");
    Ok(())
}
