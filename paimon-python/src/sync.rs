//! `paimon sync` as a call.

use std::collections::BTreeMap;
use std::str::FromStr;

use futures::FutureExt;
use paimon_cdc::{SyncJob, SyncProgress, SyncRequest};
use paimon_core::{Error, ErrorKind, Result};
use pyo3::prelude::*;

use crate::Options;
use crate::catalog::Catalog;
use crate::error::exception;
use crate::runtime::wait;

/// The tables, the copied rows, the changes, the lag, the stopped tables, and a copy's rows with
/// their estimate.
type Progress = (usize, u64, u64, Option<f64>, Options, Option<(u64, u64)>);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Request {
    source: String,
    source_conf: Options,
    format: Option<String>,
    rejects: Option<std::path::PathBuf>,
    database: Option<String>,
    name: Option<String>,
    once: bool,
    remove: bool,
    commit_interval: String,
    overwrite: bool,
    ignore_incompatible: bool,
    including_tables: Option<String>,
    excluding_tables: Option<String>,
    including_dbs: Option<String>,
    excluding_dbs: Option<String>,
    table: Option<String>,
    merge_shards: Option<bool>,
    table_mapping: Options,
    table_prefix: String,
    table_suffix: String,
    table_prefix_db: Options,
    table_suffix_db: Options,
    primary_keys: Vec<String>,
    sync_primary_keys_from_source_schema: bool,
    partition_keys: Vec<String>,
    multiple_table_partition_keys: BTreeMap<String, Vec<String>>,
    computed_column: Vec<String>,
    metadata_column: Vec<String>,
    metadata_column_prefix: String,
    type_mapping: Vec<String>,
    table_conf: Options,
}

/// `goes_on` is given the progress a few times a second, and ends the run by returning false.
#[pyfunction]
pub(crate) fn sync(
    py: Python<'_>,
    catalog: &Catalog,
    request: Request,
    goes_on: Py<PyAny>,
) -> PyResult<Progress> {
    let removes = request.remove;
    let job =
        request.parsed().and_then(|it| SyncJob::new(catalog.0.clone(), it)).map_err(exception)?;
    if removes {
        return wait(py, job.remove()).map(|_| flat(SyncProgress::default()));
    }
    let (stop, stopped) = futures::channel::oneshot::channel::<()>();
    let (mut stop, mut raised) = (Some(stop), None);
    let report = |now| {
        let ask = |py: Python<'_>| goes_on.call1(py, (flat(now),))?.is_truthy(py);
        if stop.is_some()
            && !Python::attach(ask).map_err(|error| raised = Some(error)).unwrap_or(false)
        {
            stop = None;
        }
    };
    let outcome = wait(py, job.run(stopped.map(drop), report));
    raised.map_or(outcome, Err).map(flat)
}

fn flat(now: SyncProgress) -> Progress {
    let copy = now.copy.map(|copy| (copy.rows, copy.estimated_rows));
    (
        now.tables,
        now.copied_rows,
        now.changes,
        now.lag.map(|lag| lag.as_secs_f64()),
        now.stopped,
        copy,
    )
}

impl Request {
    fn parsed(self) -> Result<SyncRequest> {
        fn all<T: FromStr<Err = Error>>(texts: impl IntoIterator<Item = String>) -> Result<Vec<T>> {
            texts.into_iter().map(|text| text.parse()).collect()
        }
        let mut request = SyncRequest::new(self.source);
        request.commit_interval =
            paimon_core::parse_duration(&self.commit_interval).ok_or_else(|| {
                Error::new(
                    ErrorKind::InvalidInput,
                    "`commit_interval` needs a form such as '500ms' or '10s'",
                )
            })?;
        request.source_conf = self.source_conf;
        request.format = self.format;
        request.rejects = self.rejects;
        request.database = self.database;
        request.name = self.name;
        request.once = self.once;
        request.overwrite = self.overwrite;
        request.ignore_incompatible = self.ignore_incompatible;
        request.including_tables = all(self.including_tables)?.pop();
        request.excluding_tables = all(self.excluding_tables)?.pop();
        request.including_dbs = all(self.including_dbs)?.pop();
        request.excluding_dbs = all(self.excluding_dbs)?.pop();
        request.table = self.table;
        request.merge_shards = self.merge_shards;
        request.table_mapping = self.table_mapping;
        request.table_prefix = self.table_prefix;
        request.table_suffix = self.table_suffix;
        request.table_prefix_db = self.table_prefix_db;
        request.table_suffix_db = self.table_suffix_db;
        request.primary_keys = self.primary_keys;
        request.sync_primary_keys_from_source_schema = self.sync_primary_keys_from_source_schema;
        request.partition_keys = self.partition_keys;
        request.multiple_table_partition_keys = self.multiple_table_partition_keys;
        request.computed_columns = all(self.computed_column)?;
        request.metadata_columns = self.metadata_column;
        request.metadata_column_prefix = self.metadata_column_prefix;
        request.type_mapping = all(self.type_mapping)?;
        request.table_conf = self.table_conf;
        Ok(request)
    }
}
