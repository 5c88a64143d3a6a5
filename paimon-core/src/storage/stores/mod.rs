//! The kinds of storage, each opened from Java's options for it.

mod aws;
#[cfg(feature = "azure")]
mod azure;
#[cfg(feature = "gcs")]
mod gcs;
#[cfg(feature = "hdfs")]
pub(super) mod hdfs;
mod markers;
#[cfg(feature = "oss")]
mod oss;
mod s3;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use object_store::{ObjectStore, RetryConfig};
use tokio::sync::OnceCell;

use super::ALLOWED_DIRECTORIES;
use super::local_disk::LocalDisk;
use crate::error::{Error, Result, suggestion};
use crate::secrets::check_location;

type Options = BTreeMap<String, String>;

/// The default of 30 s is too short for a large part on a slow link.
const REQUEST_TIMEOUT: &str = "5min";

pub(super) struct Store {
    pub objects: Arc<dyn ObjectStore>,
    pub medium: Medium,
    /// A client whose plain writes refuse to overwrite, where the store asks for that its own way.
    pub creator: Option<Arc<dyn ObjectStore>>,
    /// Whether it refuses to create a file that exists. Empty until that has been tried.
    pub is_exclusive: OnceCell<bool>,
    pub markers: Option<Arc<markers::Markers>>,
}

pub(super) enum Medium {
    Disk,
    Objects,
    #[cfg(feature = "hdfs")]
    Hdfs(hdfs::Folders),
}

/// The options of one kind of storage. Java treats dots and dashes in their keys alike.
struct Family {
    prefixes: &'static [&'static str],
    /// Where one ends in `*`, anything may follow.
    names: &'static str,
}

const S3: Family = Family {
    prefixes: &["s3.", "s3a.", "fs.s3a."],
    names: "endpoint access-key secret-key session-token region endpoint.region \
            path.style.access connection.ssl.enabled retry.limit",
};
const OSS: Family = Family {
    prefixes: &["fs.oss."],
    names: "endpoint accessKeyId accessKeySecret securityToken region",
};
const GCS: Family = Family {
    prefixes: &["gs.", "fs.gs."],
    names: "auth.type auth.service.account.json.keyfile storage.root.url project.id",
};
const AZURE: Family = Family {
    prefixes: &["fs.azure.", "azure."],
    names: "account.key account.key.* sas.fixed.token* account.auth.type* \
            account.oauth.provider.type* account.oauth2.client.id* account.oauth2.client.secret* \
            account.oauth2.client.endpoint* abfs.endpoint",
};
const HDFS: Family = Family {
    prefixes: &["hadoop."],
    names: "conf.dir fs.defaultFS dfs.nameservices dfs.ha.namenodes.* dfs.namenode.rpc-address.* \
            dfs.client.failover.* dfs.client.use.datanode.hostname dfs.data.transfer.protection \
            dfs.client.block.write.replace-datanode-on-failure.* fs.viewfs.mounttable.* \
            hadoop.security.authentication",
};
const FAMILIES: [Family; 5] = [S3, OSS, GCS, AZURE, HDFS];

impl Family {
    fn name_in<'a>(&self, key: &'a str) -> Option<&'a str> {
        let has = |prefix: &&&str| key.get(..prefix.len()).is_some_and(|start| same(start, prefix));
        self.prefixes.iter().find(has).map(|prefix| &key[prefix.len()..])
    }

    fn knows(&self, name: &str) -> bool {
        self.names.split(' ').any(|known| match known.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => same(name, known),
        })
    }

    fn get<'a>(&self, options: &'a Options, name: &str) -> Option<&'a str> {
        let found =
            options.iter().find(|(key, _)| self.name_in(key).is_some_and(|n| same(n, name)));
        found.map(|(_, value)| value.as_str())
    }
}

fn same(left: &str, right: &str) -> bool {
    left.replace('-', ".").eq_ignore_ascii_case(&right.replace('-', "."))
}

pub(crate) fn is_storage_option(key: &str) -> bool {
    key == ALLOWED_DIRECTORIES || FAMILIES.iter().any(|family| family.name_in(key).is_some())
}

/// The local files and folders that a store would read its settings from.
pub(super) fn files_named(options: &Options) -> impl Iterator<Item = &str> {
    let key_file = GCS.get(options, "auth.service.account.json.keyfile");
    key_file.into_iter().chain(HDFS.get(options, "conf.dir"))
}

pub(super) fn check_options(options: &Options) -> Result<()> {
    for family in &FAMILIES {
        for (key, value) in options {
            let Some(name) = family.name_in(key) else { continue };
            if family.get(options, name) != Some(value) {
                return Err(Error::invalid(format!(
                    "the storage option '{key}' is also given in another spelling, with another value"
                )));
            }
            if name.ends_with("endpoint") || name.ends_with("url") {
                let scheme = if value.contains("://") { "" } else { "https://" };
                check_location(&format!("{scheme}{value}"))
                    .map_err(|error| error.within(format_args!("'{key}'")))?;
            }
        }
    }
    let is_known =
        |key: &&String| FAMILIES.iter().any(|f| f.name_in(key).is_some_and(|n| f.knows(n)));
    let Some(key) = options.keys().find(|key| !is_known(key) && *key != ALLOWED_DIRECTORIES) else {
        return Ok(());
    };
    let keys = |family: &Family| {
        Vec::from_iter(family.names.split(' ').map(|name| format!("{}{name}", family.prefixes[0])))
    };
    let keys: Vec<_> = FAMILIES.iter().flat_map(keys).collect();
    let hint = suggestion(key, keys.iter().map(String::as_str));
    Err(Error::unsupported(format!("the storage option '{key}' is not supported{hint}")))
}

impl Store {
    /// `origin` is `/`, or a URL with no path.
    pub(super) fn open(origin: &str, options: &Options) -> Result<Self> {
        let Some((scheme, authority)) = origin.trim_end_matches('/').split_once(':') else {
            return Ok(Self::new(Arc::new(LocalDisk::default()), Medium::Disk));
        };
        let authority = authority.trim_start_matches('/');
        let feature = match scheme {
            "s3" | "s3a" => return s3::open(authority, options),
            #[cfg(feature = "oss")]
            "oss" => return oss::open(authority, options),
            #[cfg(feature = "gcs")]
            "gs" => return gcs::open(authority, options),
            #[cfg(feature = "azure")]
            "abfs" | "abfss" => return azure::open(scheme, authority, options),
            #[cfg(feature = "hdfs")]
            "hdfs" | "viewfs" => return hdfs::open(scheme, authority, options),
            _ => [("oss", "oss"), ("gs", "gcs"), ("abfs", "azure"), ("hdfs", "hdfs")]
                .into_iter()
                .find(|(start, _)| scheme.starts_with(start)),
        };
        Err(Error::unsupported(match feature {
            Some((_, feature)) => format!("`{scheme}://` needs the cargo feature `{feature}`"),
            None => format!(
                "`{scheme}://` storage is not supported; use a local path, s3, oss, gs, abfss or hdfs"
            ),
        }))
    }

    pub(super) fn new(objects: Arc<dyn ObjectStore>, medium: Medium) -> Self {
        Self { objects, medium, creator: None, markers: None, is_exclusive: OnceCell::from(true) }
    }
}

/// A blank variable counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn retries() -> RetryConfig {
    RetryConfig { retry_timeout: Duration::from_secs(60), ..Default::default() }
}

fn not_valid(store: &'static str) -> impl Fn(object_store::Error) -> Error {
    move |error| Error::invalid(format!("the {store} options are not valid: {error}"))
}
