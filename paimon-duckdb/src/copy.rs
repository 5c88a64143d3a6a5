//! `COPY ... TO 'table' (FORMAT paimon)`: the statement as it is bound, and one run of it.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use paimon_core::{
    Error, ErrorKind, Literal, Result, RowKind, TableAddress, Version, Write, WriteMode,
    WriteRequest, block_on,
};
use parking_lot::Mutex;

use crate::arguments::{Arguments, Kind};
use crate::functions::{BRANCH, CATALOG, OPTIONS, Parameter, STORAGE};
use crate::infinity::refuse_infinity;
use crate::invalid;
use crate::session::{Session, unless_missing};

const PARAMETERS: [Parameter; 10] = [
    ("mode", Kind::Text),
    ("overwrite_partition", Kind::Options),
    ("primary_key", Kind::Names),
    ("partition_key", Kind::Names),
    OPTIONS,
    ("write_options", Kind::Options),
    ("allow_missing_columns", Kind::Flag),
    BRANCH,
    STORAGE,
    CATALOG,
];

const OWN_OPTIONS: &str =
    "Use PARTITION_KEY and MODE 'overwrite', not DuckDB's PARTITION_BY and OVERWRITE";

pub(crate) fn parameter(name: &str) -> Result<Parameter> {
    PARAMETERS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let known = PARAMETERS.map(|(known, _)| known).join(", ").to_uppercase();
        invalid(format!("FORMAT paimon has no option {}; it has {known}", name.to_uppercase()))
    })
}

pub(crate) struct Statement {
    target: String,
    address: TableAddress,
    columns: SchemaRef,
    request: WriteRequest,
}

impl Statement {
    pub(crate) fn bind(
        session: &Session,
        target: String,
        columns: SchemaRef,
        arguments: &Arguments,
    ) -> Result<Self> {
        let options = |name| arguments.options(name).cloned().unwrap_or_default();
        let mut request = WriteRequest::default();
        request.mode = arguments.text("mode").map_or(Ok(WriteMode::Append), str::parse)?;
        if let Some(values) = arguments.options("overwrite_partition") {
            let WriteMode::Overwrite { partition } = &mut request.mode else {
                return Err(invalid("OVERWRITE_PARTITION goes with MODE 'overwrite'"));
            };
            partition.extend(values.iter().map(|(k, v)| (k.clone(), Literal::String(v.clone()))));
        }
        request.primary_key = arguments.names("primary_key");
        request.partition_by = arguments.names("partition_key");
        (request.options, request.write_options) = (options("options"), options("write_options"));
        request.write_options.extend(arguments.text("branch").map(|b| ("branch".into(), b.into())));
        request.allow_missing_columns = arguments.flag("allow_missing_columns");
        let address = session.address(&target, arguments)?;
        let statement = Self { target, address, columns, request };
        if !statement.request.allow_missing_columns {
            statement.require_all_columns(arguments.text("branch"))?;
        }
        Ok(statement)
    }

    /// DuckDB keeps its `PARTITION_BY` from the format, and with `OVERWRITE` beside it would empty
    /// the table's folder before the run begins. Its only trace here is that those columns are gone.
    fn require_all_columns(&self, branch: Option<&str>) -> Result<()> {
        let Some(table) = unless_missing(block_on(self.address.open()))? else { return Ok(()) };
        let mut version = Version::default();
        version.branch = branch.map(str::to_owned);
        let table = block_on(table.at(&version))?;
        let schema = table.schema();
        let keys = || schema.primary_keys.iter().chain(&schema.partition_keys);
        let given = || self.columns.fields().iter().map(|column| column.name());
        // Bare keys and their kinds are deletes. Core refuses any upsert among them.
        let has_only_keys = !schema.primary_keys.is_empty()
            && given().filter(|name| !keys().any(|key| key == *name)).eq([RowKind::COLUMN]);
        let names = schema.fields.iter().map(|field| &field.name);
        let mut names = names.filter(|name| !has_only_keys || schema.primary_keys.contains(name));
        match names.find(|name| self.columns.column_with_name(name).is_none()) {
            Some(name) => Err(invalid(format!(
                "table {}: the rows lack its column `{name}`; ALLOW_MISSING_COLUMNS writes nulls \
                 there. {OWN_OPTIONS}",
                table.name()
            ))),
            None => Ok(()),
        }
    }

    /// `file` is where DuckDB wants this run's rows.
    pub(crate) fn start(&self, file: &str) -> Result<Load> {
        if file != self.target {
            return Err(invalid(format!(
                "FORMAT paimon lays out its own files, so it takes no option that splits or renames \
                 the output. {OWN_OPTIONS}"
            )));
        }
        let write = block_on(self.address.begin_write(&self.columns, self.request.clone()))?;
        Ok(Load(Mutex::new(Some(write))))
    }
}

/// DuckDB hands it the rows in order, and drops it without a commit if the query fails.
pub(crate) struct Load(Mutex<Option<Write>>);

impl Load {
    pub(crate) fn write(&self, batch: RecordBatch) -> Result<()> {
        refuse_infinity(&batch, "an infinite date or timestamp, which Paimon cannot hold")?;
        block_on(self.0.lock().as_mut().ok_or_else(ended)?.write(batch))
    }

    pub(crate) fn commit(&self) -> Result<()> {
        let write = self.0.lock().take().ok_or_else(ended)?;
        block_on(write.commit()).map(drop)
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        // Waiting here lets the files go before the process does. Any that stay are mere orphans.
        let _ = self.0.get_mut().take().map(|write| block_on(write.abort()));
    }
}

fn ended() -> Error {
    Error::new(ErrorKind::Internal, "DuckDB used a COPY after its commit")
}
