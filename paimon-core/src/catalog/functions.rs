//! The texts of SQL functions, each a file under `.functions` in the warehouse.

use super::named::check_name;
use crate::error::{Error, Result};
use crate::storage::Storage;

const ENDING: &str = ".sql";

/// The SQL functions of one database. Java Paimon does not see them.
#[derive(Debug)]
pub struct Functions {
    warehouse: Storage,
    folder: String,
}

impl Functions {
    pub(super) fn of(warehouse: &Storage, database: &str) -> Self {
        Self { warehouse: warehouse.clone(), folder: format!(".functions/{database}") }
    }

    /// Their names, sorted.
    pub async fn names(&self) -> Result<Vec<String>> {
        let files = self.warehouse.list(&self.folder).await?.files;
        Ok(files.iter().filter_map(|file| file.strip_suffix(ENDING)).map(str::to_owned).collect())
    }

    /// The text that was stored under a name.
    pub async fn find(&self, name: &str) -> Result<Option<String>> {
        let Some(bytes) = self.warehouse.read_if_exists(&self.path(name)?).await? else {
            return Ok(None);
        };
        let damage = |_| Error::corrupt(format!("the text of function {name} is not UTF-8"));
        String::from_utf8(bytes.into()).map(Some).map_err(damage)
    }

    /// Stores a text. Unless it `replaces` another, the name must be free.
    pub async fn store(&self, name: &str, text: String, replaces: bool) -> Result<()> {
        let path = self.path(name)?;
        if replaces {
            return self.warehouse.replace(&path, text.into()).await;
        }
        match self.warehouse.create(&path, text.into()).await? {
            true => Ok(()),
            false => Err(Error::already_exists(format!("function {name} already exists"))),
        }
    }

    /// Deletes a text, if it is there.
    pub async fn remove(&self, name: &str) -> Result<()> {
        self.warehouse.delete(&[self.path(name)?]).await?;
        self.warehouse.delete_empty_folders(vec![self.folder.clone()]).await
    }

    fn path(&self, name: &str) -> Result<String> {
        Ok(format!("{}/{}{ENDING}", self.folder, check_name(name)?))
    }
}
