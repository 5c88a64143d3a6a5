//! What a statement finds its tables through: settings, secrets and attached catalogs.

use std::collections::BTreeMap;
use std::sync::Arc;

use paimon_core::{
    ALLOWED_DIRECTORIES, Catalog, Identifier, Result, Table, TableAddress, open_catalog,
};
use parking_lot::Mutex;

use crate::arguments::{Options, options_of, pairs_of};
use crate::bridge::ffi::{Arguments, Attachment, Host};
use crate::bridge::{Answer, awaited};
use crate::lake::{DEFAULT_DATABASE, Lake};
use crate::transaction::Transaction;
use crate::{invalid, secrets, unless_missing};

/// Each new secret or setting leaves a catalog behind that nobody asks for again.
const MOST_CATALOGS: usize = 32;

/// The open catalogs of one DuckDB instance, by their options, since opening one may log in.
#[derive(Clone, Default)]
pub(crate) struct Catalogs(Arc<Mutex<BTreeMap<Options, Arc<dyn Catalog>>>>);

pub(crate) fn new_catalogs() -> Box<Catalogs> {
    Box::default()
}

impl Catalogs {
    pub(crate) fn forget(&self) {
        self.0.lock().clear();
    }

    pub(crate) fn begin(&self, is_explicit: bool) -> Box<Transaction> {
        Box::new(Transaction::new(self.clone(), is_explicit))
    }

    async fn open(&self, options: Options) -> Result<Arc<dyn Catalog>> {
        if let Some(open) = self.0.lock().get(&options) {
            return Ok(open.clone());
        }
        let catalog = open_catalog(options.clone()).await?;
        let mut all = self.0.lock();
        if all.len() == MOST_CATALOGS {
            all.clear();
        }
        all.insert(options, catalog.clone());
        Ok(catalog)
    }
}

#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) transaction: Transaction,
    pub(crate) host: Host,
}

/// Where a table is, or is to be.
#[derive(Clone)]
pub(crate) enum Place {
    Path(String, Options),
    Named(Lake, Identifier),
}

impl Session {
    /// The options of a catalog, with the settings as they are now. It is opened to try them.
    pub(crate) fn attach(
        &self,
        warehouse: &str,
        arguments: &Arguments,
        must_exist: bool,
    ) -> Answer<Attachment> {
        awaited(async {
            if warehouse == ":memory:" {
                return Err(invalid("a Paimon warehouse is a folder, and cannot be `:memory:`"));
            }
            if !warehouse.is_empty() && arguments.rest.iter().any(|a| a.name == "warehouse") {
                return Err(invalid("give the warehouse as the path or as an option, not both"));
            }
            let attachment = self.attachment(warehouse, arguments);
            let listed = self.open_lake(&attachment).await?.catalog.list_databases().await;
            if must_exist { listed.map(drop) } else { unless_missing(listed).map(drop) }?;
            match std::path::Path::new(warehouse).is_file() {
                true => Err(invalid(format!("{warehouse} is a file, and a warehouse is a folder"))),
                false => Ok(attachment),
            }
        })
    }

    pub(crate) fn attachment(&self, warehouse: &str, arguments: &Arguments) -> Attachment {
        let mut options = self.storage(arguments);
        options
            .extend(arguments.options("catalog").unwrap_or_else(|| options_of(&self.host.catalog)));
        let plain =
            arguments.rest.iter().filter_map(|a| Some((a.name.clone(), a.constant.text()?)));
        options.extend(plain);
        if !warehouse.is_empty() {
            // A REST server takes it for a name.
            let is_rest =
                options.get("metastore").is_some_and(|kind| kind.eq_ignore_ascii_case("rest"));
            let location = if is_rest { warehouse.to_owned() } else { absolute(warehouse) };
            options.insert("warehouse".into(), location);
        }
        let secret = arguments.text("secret").unwrap_or_default();
        Attachment { name: String::new(), options: pairs_of(options), secret }
    }

    pub(crate) fn lake(&self, attachment: &Attachment) -> Answer<Box<Lake>> {
        awaited(self.open_lake(attachment)).map(Box::new)
    }

    pub(crate) async fn open_lake(&self, attachment: &Attachment) -> Result<Lake> {
        let given = options_of(&attachment.options);
        let named = ["warehouse", "uri"].iter().filter_map(|key| given.get(*key));
        // A server says only later where its tables are.
        let anywhere = given.contains_key("uri").then_some("s3://");
        let locations = Vec::from_iter(named.map(String::as_str).chain(anywhere));
        let mut options = Options::new();
        if let Some(secret) = secrets::chosen(&self.host.secrets, &attachment.secret, &locations)? {
            options = secret.storage_beside(&given);
            options.extend(options_of(&secret.catalog));
        }
        options.extend(given);
        let catalog = self.transaction.catalogs.open(self.confined(options)).await?;
        Ok(Lake::new(&attachment.name, catalog, &self.transaction))
    }

    /// The argument of `paimon_scan` for a name that DuckDB does not know, or else nothing.
    pub(crate) fn claim(&self, database: &str, table: &str) -> Answer<String> {
        awaited(async {
            let none = Arguments::default();
            let is_name = !database.contains('/') && !table.contains('/');
            let is_known = self.own_catalog(&none).is_some() || !self.host.fallback.is_empty();
            let Some(lake) = self.current(&none).filter(|_| is_name && is_known) else {
                return Ok(String::new());
            };
            let database = if database.is_empty() { DEFAULT_DATABASE } else { database };
            let found = self.open_lake(&lake).await?.locate(database, table).await?;
            Ok(found.map(|(name, _)| name.to_string()).unwrap_or_default())
        })
    }

    /// Text with a dot and no slash is a name if there is a catalog to look in; the rest are paths.
    pub(crate) async fn place(&self, table: &str, arguments: &Arguments) -> Result<Place> {
        let has_own_catalog = arguments.options("catalog").is_some();
        let parts =
            table.split_once('.').filter(|(first, _)| !first.is_empty() && !table.contains('/'));
        let named = match parts {
            Some(name) if has_own_catalog => Some((self.attachment("", arguments), name)),
            Some((first, rest)) => {
                let whole = self.attached(first).zip(rest.split_once('.'));
                whole.or_else(|| self.current(arguments).zip(parts))
            }
            None if has_own_catalog => {
                return Err(invalid(format!(
                    "with `catalog`, name the table as 'database.table', not '{table}'"
                )));
            }
            None => None,
        };
        if let Some((attachment, (database, name))) = named {
            return Ok(Place::Named(
                self.open_lake(&attachment).await?,
                Identifier::new(database, name),
            ));
        }
        let given = self.storage(arguments);
        let secret = secrets::chosen(&self.host.secrets, "", &[table])?;
        let mut options = secret.map(|secret| secret.storage_beside(&given)).unwrap_or_default();
        options.extend(given);
        Ok(Place::Path(absolute(table), self.confined(options)))
    }

    /// As the transaction has it, which may have created or renamed it.
    pub(crate) async fn address(&self, place: &Place) -> Result<TableAddress> {
        Ok(match place {
            Place::Path(path, storage) => match self.transaction.created_at(path).await {
                Some(table) => TableAddress::Open(table),
                None => TableAddress::Path(path.clone(), storage.clone()),
            },
            Place::Named(lake, name) => match lake.locate(&name.database, &name.table).await? {
                Some((_, table)) => TableAddress::Open(table?),
                None => TableAddress::Named(lake.catalog.clone(), lake.unused(name).await?),
            },
        })
    }

    pub(crate) async fn open(&self, table: &str, arguments: &Arguments) -> Result<Table> {
        let address = self.address(&self.place(table, arguments).await?).await?;
        self.transaction.pinned(&address.open().await?)?.at(&arguments.version()).await
    }

    /// The catalog that the connection's setting describes, if that names a warehouse.
    pub(crate) fn own_catalog(&self, arguments: &Arguments) -> Option<Attachment> {
        let has_warehouse = self.host.catalog.iter().any(|option| option.key == "warehouse");
        has_warehouse.then(|| self.attachment("", arguments))
    }

    /// For names that leave their catalog out.
    fn current(&self, arguments: &Arguments) -> Option<Attachment> {
        let attached =
            || self.attached(&self.host.used).or_else(|| self.attached(&self.host.fallback));
        self.own_catalog(arguments).or_else(attached)
    }

    fn attached(&self, name: &str) -> Option<Attachment> {
        self.host.attached.iter().find(|lake| lake.name.eq_ignore_ascii_case(name)).cloned()
    }

    fn storage(&self, arguments: &Arguments) -> Options {
        arguments.options("storage").unwrap_or_else(|| options_of(&self.host.storage))
    }

    fn confined(&self, mut options: Options) -> Options {
        if self.host.is_confined {
            let folders = serde_json::json!(self.host.allowed_directories);
            options.insert(ALLOWED_DIRECTORIES.into(), folders.to_string());
        }
        options
    }
}

/// So that it names the same folder when the process has moved to another.
fn absolute(location: &str) -> String {
    let is_url = location.contains(":/") || location.starts_with("file:");
    let path = std::path::absolute(location).ok().filter(|_| !is_url);
    path.as_deref().and_then(|path| path.to_str()).unwrap_or(location).to_owned()
}
