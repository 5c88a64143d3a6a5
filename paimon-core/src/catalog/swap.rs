//! Puts a new table in the place of an old one, which is not dropped until the new has its name.

use futures::future::BoxFuture;

use super::{Catalog, Identifier};
use crate::error::{Error, ErrorKind, Result};

/// A new table that is filled under a spare name, as for `CREATE OR REPLACE TABLE`.
#[derive(Debug, Clone)]
pub struct Replacement {
    /// The name that the new table is to have.
    pub name: Identifier,
    /// The name that it is created under.
    pub stored_as: Identifier,
}

impl Replacement {
    /// With a spare name that no other table has.
    pub fn of(name: &Identifier) -> Self {
        Self { name: name.clone(), stored_as: spare_name(name, "new") }
    }

    /// Gives the new table its name, and takes the `old` one out of the way: to the name `kept_as`,
    /// or else for good. After a failure the old table stays, and the new one is dropped.
    pub fn finish<'a>(
        &'a self,
        catalog: &'a dyn Catalog,
        old: Option<&'a Identifier>,
        kept_as: Option<&'a Identifier>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let aside = kept_as.cloned().unwrap_or_else(|| spare_name(&self.name, "old"));
            let swapped = match old {
                Some(old) => self.swap(catalog, old, &aside).await,
                None => self.take_name(catalog).await,
            };
            match &swapped {
                Ok(()) if old.is_some() && kept_as.is_none() => discard(catalog, &aside).await,
                // After a failure of storage, a rename may be half done.
                Err(error) if error.kind() != ErrorKind::Storage => self.abandon(catalog).await,
                _ => {}
            }
            swapped
        })
    }

    /// Drops the new table, if it was created. A failure to do so is only a warning.
    pub async fn abandon(&self, catalog: &dyn Catalog) {
        discard(catalog, &self.stored_as).await;
    }

    async fn swap(
        &self,
        catalog: &dyn Catalog,
        old: &Identifier,
        aside: &Identifier,
    ) -> Result<()> {
        let was_readable = catalog.table(old).await.is_ok();
        catalog.rename_table(old, aside).await?;
        let renamed = match catalog.table(aside).await {
            // Java's REST server moves a renamed table's folder, and goes on giving out the old path.
            Err(error) if was_readable => Err(Error::unsupported(format!(
                "the catalog loses track of a renamed table, so drop this one and create it anew: \
                 {error}"
            ))),
            _ => self.take_name(catalog).await,
        };
        let Err(error) = renamed else { return Ok(()) };
        Err(match catalog.rename_table(aside, old).await {
            Ok(()) => error,
            Err(_) => Error::new(error.kind(), format!("{error}; the old table is now {aside}")),
        })
    }

    async fn take_name(&self, catalog: &dyn Catalog) -> Result<()> {
        match self.stored_as == self.name {
            true => Ok(()),
            false => catalog.rename_table(&self.stored_as, &self.name).await,
        }
    }
}

async fn discard(catalog: &dyn Catalog, name: &Identifier) {
    if let Err(error) = catalog.drop_table(name).await
        && error.kind() != ErrorKind::NotFound
    {
        tracing::warn!("table {name} is no longer needed, but stays: {error}");
    }
}

fn spare_name(name: &Identifier, role: &str) -> Identifier {
    let unique = uuid::Uuid::new_v4().as_fields().0;
    Identifier::new(&name.database, format!("{}__{role}_{unique:08x}", name.table))
}
