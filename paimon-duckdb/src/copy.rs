//! `COPY ... TO 'table' (FORMAT paimon)`.

use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use paimon_core::{
    Literal, Result, RowKind, Table, TableAddress, Version, Write, WriteMode, WriteRequest,
};

use crate::bridge::ffi::{Arguments, Kind, Parameter};
use crate::bridge::{Answer, Columns, awaited, guarded};
use crate::change::{Change, Target};
use crate::functions::{BRANCH, CATALOG, Declared, OPTIONS, STORAGE, parameter};
use crate::names::spelled;
use crate::session::{Place, Session};
use crate::transaction::Opening;
use crate::{invalid, unless_missing};

const PARAMETERS: [Declared; 13] = [
    ("mode", Kind::Text),
    ("append", Kind::Flag),
    ("overwrite", Kind::Flag),
    ("overwrite_partition", Kind::Options),
    ("primary_key", Kind::Names),
    ("partition_key", Kind::Names),
    ("partition_by", Kind::Names),
    OPTIONS,
    ("write_options", Kind::Options),
    ("allow_missing_columns", Kind::Flag),
    BRANCH,
    STORAGE,
    CATALOG,
];

pub(crate) fn copy_parameters() -> Vec<Parameter> {
    PARAMETERS.iter().map(parameter).collect()
}

pub(crate) fn copy_parameter(name: &str) -> Answer<Parameter> {
    let known = PARAMETERS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    guarded(|| {
        known.map(parameter).ok_or_else(|| {
            let known = PARAMETERS.map(|(known, _)| known).join(", ").to_uppercase();
            invalid(format!("FORMAT paimon has no option {}; it has {known}", name.to_uppercase()))
        })
    })
}

pub(crate) struct Load {
    session: Session,
    place: Place,
    columns: SchemaRef,
    request: WriteRequest,
    version: Version,
    /// The query's columns, spelled as the table's are.
    stored_names: OnceLock<Vec<String>>,
}

impl Session {
    pub(crate) fn copy(
        &self,
        target: &str,
        columns: &Columns,
        arguments: &Arguments,
    ) -> Answer<Box<Change>> {
        awaited(async {
            let load = Load {
                session: self.clone(),
                place: self.place(target, arguments).await?,
                columns: columns.0.clone(),
                request: request(arguments)?,
                version: arguments.version(),
                stored_names: OnceLock::new(),
            };
            Ok(Change::new(&self.transaction, Target::Copy(Box::new(load))))
        })
    }
}

fn request(arguments: &Arguments) -> Result<WriteRequest> {
    let options = |name| arguments.options(name).unwrap_or_default();
    let mut request = WriteRequest::default();
    (request.options, request.write_options) = (options("options"), options("write_options"));
    let flags = ["append", "overwrite"].into_iter().filter(|mode| arguments.flag(mode));
    let mut modes = Vec::from_iter(flags.map(String::from).chain(arguments.text("mode")));
    modes.dedup_by(|one, other| one.eq_ignore_ascii_case(other));
    request.mode = match &modes[..] {
        [] => WriteMode::Append,
        [mode] => mode.parse()?,
        _ => return Err(invalid("APPEND, OVERWRITE and MODE ask for different things")),
    };
    // As with DuckDB's other formats, nothing stays of the partitions that the query lacks.
    if arguments.flag("overwrite") {
        request.write_options.entry("dynamic-partition-overwrite".into()).or_insert("false".into());
    }
    if let Some(values) = arguments.options("overwrite_partition") {
        let WriteMode::Overwrite { partition } = &mut request.mode else {
            return Err(invalid("OVERWRITE_PARTITION goes with MODE 'overwrite' or OVERWRITE"));
        };
        partition.extend(values.into_iter().map(|(name, value)| (name, Literal::String(value))));
    }
    request.primary_key = arguments.names("primary_key").unwrap_or_default();
    request.partition_by = match (arguments.names("partition_key"), arguments.names("partition_by"))
    {
        (Some(_), Some(_)) => return Err(invalid("give PARTITION_BY or PARTITION_KEY, not both")),
        (one, other) => one.or(other).unwrap_or_default(),
    };
    request.allow_missing_columns = arguments.flag("allow_missing_columns");
    Ok(request)
}

impl Load {
    pub(crate) fn catalog(&self) -> &str {
        match &self.place {
            Place::Named(lake, _) => &lake.name,
            Place::Path(..) => "",
        }
    }

    pub(crate) async fn begin(&self, opening: &mut Opening) -> Result<Write> {
        let (transaction, mut request) = (&self.session.transaction, self.request.clone());
        let mut version = self.version.clone();
        version.branch = version.branch.or(request.write_options.remove("branch"));
        let address = self.session.address(&self.place).await?;
        let existing = match version.branch {
            Some(_) => Some(address.open().await?.at(&version).await?),
            None => unless_missing(address.open().await)?,
        };
        let given =
            Vec::from_iter(self.columns.fields().iter().map(|column| column.name().clone()));
        let mut known = match &existing {
            Some(table) => table.schema().fields.iter().map(|field| field.name.clone()).collect(),
            None => given.clone(),
        };
        if existing.is_some()
            && !known.iter().any(|name| name.eq_ignore_ascii_case(RowKind::COLUMN))
        {
            known.push(RowKind::COLUMN.into());
        }
        let mut named =
            Vec::from_iter(request.primary_key.iter_mut().chain(&mut request.partition_by));
        if let WriteMode::Overwrite { partition } = &mut request.mode {
            named.extend(partition.iter_mut().map(|(name, _)| name));
        }
        for name in named {
            *name = spelled(name, &known)?;
        }
        let names = given.iter().map(|name| spelled(name, &known)).collect::<Result<Vec<_>>>()?;
        let columns = renamed(&self.columns, self.stored_names.get_or_init(|| names));
        let table = match existing {
            Some(table) => {
                if !request.allow_missing_columns {
                    require_all_columns(&table, &columns)?;
                }
                table
            }
            None => {
                opening.creates(&address);
                address.open_or_draft(&columns, &request).await?
            }
        };
        let table = transaction.for_writing(&transaction.pinned(&table)?, opening).await?;
        if let Place::Named(lake, _) = &self.place {
            opening.is_in(lake);
        }
        TableAddress::Open(table).begin_write(&columns, request).await
    }

    pub(crate) fn with_stored_names(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let Some(names) = self.stored_names.get() else { return Ok(batch) };
        Ok(RecordBatch::try_new(
            Arc::new(renamed(batch.schema_ref(), names)),
            batch.columns().to_vec(),
        )?)
    }
}

fn renamed(columns: &Schema, names: &[String]) -> Schema {
    let rename = |(column, name): (&FieldRef, &String)| (**column).clone().with_name(name);
    Schema::new(Vec::from_iter(columns.fields().iter().zip(names).map(rename)))
}

/// A column that is left out is more often a slip than a wish for nulls.
fn require_all_columns(table: &Table, columns: &Schema) -> Result<()> {
    let schema = table.schema();
    let keys = || schema.primary_keys.iter().chain(&schema.partition_keys);
    let given = || columns.fields().iter().map(|column| column.name());
    // Bare keys and their kinds are deletes. Core refuses any upsert among them.
    let has_only_keys = !schema.primary_keys.is_empty()
        && given().filter(|name| !keys().any(|key| key == *name)).eq([RowKind::COLUMN]);
    let names = schema.fields.iter().map(|field| &field.name);
    let mut names = names.filter(|name| !has_only_keys || schema.primary_keys.contains(name));
    match names.find(|name| columns.column_with_name(name).is_none()) {
        Some(name) => Err(invalid(format!(
            "table {}: the rows lack its column `{name}`; ALLOW_MISSING_COLUMNS writes nulls there",
            table.name()
        ))),
        None => Ok(()),
    }
}
