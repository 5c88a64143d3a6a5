//! Stored views in a session of the user's own.

use std::sync::Arc;

use datafusion::prelude::SessionContext;
use paimon_datafusion::PaimonCatalogProvider;
use paimon_sql::SqlSession;

use crate::Fixture;

#[tokio::test(flavor = "multi_thread")]
async fn a_view_is_read_once_the_provider_has_a_planner() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().display();
    let options = [
        ("metastore".into(), "jdbc".into()),
        ("uri".into(), format!("jdbc:sqlite:{path}/catalog.sqlite")),
        ("warehouse".into(), format!("{path}/warehouse")),
    ];
    let catalog = paimon_core::open_catalog(options.into()).await.unwrap();
    let setup = "
        CREATE DATABASE shop; USE shop;
        CREATE TABLE t (id INT);
        INSERT INTO t VALUES (1), (2);
        CREATE VIEW v AS SELECT `id` * 10 AS tens FROM t WHERE id > 1";
    SqlSession::new(catalog.clone()).run(setup).await.unwrap();
    let provider = PaimonCatalogProvider::new(catalog.clone());
    let fixture = Fixture { folder, catalog, context: SessionContext::new() };
    let query = "SELECT tens FROM paimon.shop.v";

    fixture.context.register_catalog("paimon", Arc::new(provider.clone()));
    let refusal = fixture.error(query).await;
    assert!(refusal.contains("shop.v is a view") && refusal.contains("with_views"), "{refusal}");

    let provider = provider.with_views(paimon_sql::plan_view);
    fixture.context.register_catalog("paimon", Arc::new(provider));
    assert_eq!(fixture.rows(query).await, ["20"]);
}
