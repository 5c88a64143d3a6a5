//! Frees the snapshots that a table holds back in its sources, once it no longer follows them.

use paimon_core::{Catalog, ErrorKind, Identifier, Table};

use super::SqlSession;
use super::incremental::Position;

/// A source's name, and a consumer of it.
type Reader = (String, String);

fn readers(position: &Position) -> impl Iterator<Item = Reader> {
    let names = position.sources.iter().map(|(name, _)| name.clone());
    names.filter_map(|name| Some((name, position.reader.clone()?)))
}

impl SqlSession {
    /// None for a table that cannot be read, which must still be one that can be dropped.
    pub(super) async fn readers_of(&self, table: &Table) -> Vec<Reader> {
        let texts = table.source_positions().await.unwrap_or_default();
        let positions = Vec::from_iter(texts.values().filter_map(|text| Position::parse(text)));
        positions.iter().flat_map(readers).collect()
    }

    /// Drops a table, and its places in its sources.
    pub(super) async fn drop_reader(
        &self,
        catalog: &dyn Catalog,
        name: &Identifier,
    ) -> paimon_core::Result<()> {
        let readers = self.readers_in(catalog, std::slice::from_ref(name)).await;
        catalog.drop_table(name).await?;
        self.release(&readers).await;
        Ok(())
    }

    pub(super) async fn drop_database(
        &self,
        catalog: &dyn Catalog,
        name: &str,
        cascade: bool,
    ) -> paimon_core::Result<()> {
        let tables = if cascade { catalog.list_tables(name).await.ok() } else { None };
        let tables =
            Vec::from_iter(tables.into_iter().flatten().map(|it| Identifier::new(name, it)));
        let readers = self.readers_in(catalog, &tables).await;
        catalog.drop_database(name, cascade).await?;
        self.release(&readers).await;
        Ok(())
    }

    async fn readers_in(&self, catalog: &dyn Catalog, names: &[Identifier]) -> Vec<Reader> {
        let mut all = Vec::new();
        for name in names {
            if let Ok(table) = catalog.table(name).await {
                all.extend(self.readers_of(&table).await);
            }
        }
        all
    }

    /// Those of one position that the next has not.
    pub(super) async fn release_dropped(&self, old: Option<&Position>, new: Option<&Position>) {
        let kept = Vec::from_iter(new.into_iter().flat_map(readers));
        let dropped = old.into_iter().flat_map(readers).filter(|reader| !kept.contains(reader));
        self.release(&Vec::from_iter(dropped)).await;
    }

    /// A consumer's name is one table's alone, so each catalog's table of the source's name is tried.
    pub(super) async fn release(&self, readers: &[Reader]) {
        for (source, consumer) in readers {
            let Some((database, table)) = source.split_once('.') else { continue };
            for catalog in self.catalogs.names() {
                let name = [catalog, database.to_owned(), table.to_owned()];
                let released = async {
                    self.catalogs.table(&name, Default::default()).await?.release(consumer).await
                };
                if let Err(error) = released.await
                    && error.kind() != ErrorKind::NotFound
                {
                    tracing::warn!("the consumer {consumer} still holds back {source}: {error}");
                }
            }
        }
    }
}
