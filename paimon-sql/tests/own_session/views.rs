//! Stored views in a session of the user's own.

use std::sync::Arc;

use paimon_datafusion::PaimonCatalogProvider;

use crate::Fixture;

#[tokio::test(flavor = "multi_thread")]
async fn a_view_is_read_once_the_provider_has_a_planner() {
    let fixture = Fixture::new(
        "CREATE TABLE t (id INT);
         INSERT INTO t VALUES (1), (2);
         CREATE VIEW v AS SELECT `id` * 10 AS tens FROM t WHERE id > 1",
    )
    .await;
    let query = "SELECT tens FROM paimon.default.v";
    let refusal = fixture.error(query).await;
    assert!(refusal.contains("default.v is a view") && refusal.contains("with_views"), "{refusal}");

    let provider = PaimonCatalogProvider::new(fixture.catalog.clone());
    fixture
        .context
        .register_catalog("paimon", Arc::new(provider.with_views(paimon_sql::plan_view)));
    assert_eq!(fixture.rows(query).await, ["20"]);
}
