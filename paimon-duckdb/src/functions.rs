//! The table functions. Binding one changes nothing, because DuckDB also binds to explain or to
//! prepare a statement, and may bind twice.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use paimon_core::{Literal, Result, block_on, call_procedure, procedure_result};

use crate::bridge::ffi::{Argument, Arguments, Attachment, Kind, Parameter, Signature};
use crate::bridge::{Answer, guarded};
use crate::lake::DEFAULT_DATABASE;
use crate::session::{Place, Session};
use crate::source::{Action, Source};
use crate::{invalid, unsupported};

struct Function {
    name: &'static str,
    description: &'static str,
    required: &'static [Declared],
    optional: &'static [Declared],
    named_only: &'static [Declared],
    is_variadic: bool,
    bind: fn(&Session, &Arguments) -> Result<Box<Source>>,
}

pub(crate) type Declared = (&'static str, Kind);

pub(crate) const STORAGE: Declared = ("storage", Kind::Options);
pub(crate) const CATALOG: Declared = ("catalog", Kind::Options);
pub(crate) const OPTIONS: Declared = ("options", Kind::Options);
pub(crate) const BRANCH: Declared = ("branch", Kind::Text);
const TABLE: Declared = ("table", Kind::Path);

static FUNCTIONS: [Function; 6] = [
    Function {
        name: "paimon_scan",
        description: "Reads an Apache Paimon table or one of its system tables.",
        required: &[TABLE],
        optional: &[],
        named_only: &[
            ("snapshot", Kind::Integer),
            ("tag", Kind::Text),
            ("timestamp", Kind::Moment),
            BRANCH,
            OPTIONS,
            STORAGE,
            CATALOG,
        ],
        is_variadic: false,
        bind: scan,
    },
    Function {
        name: "paimon_changes",
        description: "Reads what changed in a Paimon table after one version and up to another.",
        required: &[TABLE, ("from", Kind::Constant)],
        optional: &[("to", Kind::Constant)],
        named_only: &[BRANCH, OPTIONS, STORAGE, CATALOG],
        is_variadic: false,
        bind: changes,
    },
    Function {
        name: "paimon_call",
        description: "Runs one of Paimon's procedures on a table.",
        required: &[("procedure", Kind::Text), TABLE],
        optional: &[],
        named_only: &[STORAGE, CATALOG],
        is_variadic: true,
        bind: call,
    },
    Function {
        name: "paimon_attach",
        description: "Attaches a Paimon catalog, lets names leave it out, and lists its tables.",
        required: &[("warehouse", Kind::Path)],
        optional: &[("name", Kind::Text)],
        named_only: &[STORAGE, CATALOG],
        is_variadic: false,
        bind: attach,
    },
    Function {
        name: "paimon_detach",
        description: "Detaches a Paimon catalog.",
        required: &[],
        optional: &[("name", Kind::Text)],
        named_only: &[],
        is_variadic: false,
        bind: detach,
    },
    Function {
        name: "paimon_tables",
        description: "Lists the tables of the Paimon catalogs that are attached or set.",
        required: &[],
        optional: &[],
        named_only: &[],
        is_variadic: false,
        bind: tables,
    },
];

pub(crate) fn signatures() -> Vec<Signature> {
    let all = |declared: &[Declared]| declared.iter().map(parameter).collect();
    let signature = |function: &Function| Signature {
        name: function.name.into(),
        description: function.description.into(),
        required: all(function.required),
        optional: all(function.optional),
        named_only: all(function.named_only),
        is_variadic: function.is_variadic,
    };
    FUNCTIONS.iter().map(signature).collect()
}

pub(crate) fn parameter((name, kind): &Declared) -> Parameter {
    Parameter { name: (*name).into(), kind: *kind }
}

impl Session {
    pub(crate) fn call(&self, function: &str, arguments: &Arguments) -> Answer<Box<Source>> {
        guarded(|| match FUNCTIONS.iter().find(|known| known.name == function) {
            Some(function) => (function.bind)(self, arguments),
            None => Err(invalid(format!("there is no function `{function}`"))),
        })
    }
}

fn scan(session: &Session, arguments: &Arguments) -> Result<Box<Source>> {
    let mut table = block_on(session.open(&arguments.required_text("table")?, arguments))?;
    if let Some(options) = arguments.options("options") {
        table = block_on(table.with_options(options))?;
    }
    Ok(Source::of_table(&session.transaction, Ok(table)))
}

fn changes(session: &Session, arguments: &Arguments) -> Result<Box<Source>> {
    let table = block_on(session.open(&arguments.required_text("table")?, arguments))?;
    let end = |name| arguments.constant(name).unwrap_or(Literal::Null);
    let changes = block_on(table.changes_between(&end("from"), &end("to")))?;
    // Some of these are valid only beside a range.
    let changes = block_on(changes.with_options(arguments.options("options").unwrap_or_default()))?;
    Ok(Source::of_table(&session.transaction, Ok(changes)))
}

fn call(session: &Session, arguments: &Arguments) -> Result<Box<Source>> {
    let name = arguments.required_text("procedure")?;
    let name = name.strip_prefix("sys.").unwrap_or(&name).to_owned();
    let place = block_on(session.place(&arguments.required_text("table")?, arguments))?;
    let given = |argument: &Argument| {
        let name = Some(argument.name.clone()).filter(|name| !name.is_empty());
        match argument.constant.literal() {
            // Procedures would take a timestamp for the machine's wall clock.
            time @ Literal::Timestamp(_) => {
                (name, Literal::String(format!("{}Z", time.to_string().trim_matches('\''))))
            }
            value => (name, value),
        }
    };
    let rest = Vec::from_iter(arguments.rest.iter().map(given));
    let (schema, is_explicit) = (procedure_result(&name)?, session.transaction.is_explicit);
    let catalog =
        if let Place::Named(lake, _) = &place { lake.name.clone() } else { String::new() };
    let run = move || {
        if is_explicit {
            return Err(unsupported(format!(
                "the procedure `{name}` commits on its own, so it cannot be part of a transaction"
            )));
        }
        block_on(run_procedure(&place, &name, rest.clone()))
    };
    Ok(Source::of_action(&session.transaction, Action { schema, catalog, run: Box::new(run) }))
}

async fn run_procedure(
    place: &Place,
    name: &str,
    arguments: Vec<(Option<String>, Literal)>,
) -> Result<RecordBatch> {
    match place {
        // The catalog also knows `database.*`.
        Place::Named(lake, table) => {
            let table = match lake.locate(&table.database, &table.table).await? {
                Some((stored, _)) => stored,
                None => lake.unused(table).await?,
            };
            let all = [(None, Literal::String(table.to_string()))].into_iter().chain(arguments);
            call_procedure(lake.catalog.as_ref(), DEFAULT_DATABASE, name, all.collect()).await
        }
        Place::Path(path, storage) => {
            paimon_core::Table::open(path, storage.clone()).await?.call(name, arguments).await
        }
    }
}

/// DuckDB's side attaches it.
fn attach(session: &Session, arguments: &Arguments) -> Result<Box<Source>> {
    let attachment = session.attachment(&arguments.required_text("warehouse")?, arguments);
    listing(session, vec![Attachment { name: catalog_name(arguments), ..attachment }])
}

/// DuckDB's side detaches it.
fn detach(session: &Session, arguments: &Arguments) -> Result<Box<Source>> {
    let result = text_batch(["detached"], &[[Some(catalog_name(arguments))]])?;
    let (schema, run) = (result.schema(), Box::new(move || Ok(result.clone())));
    Ok(Source::of_action(&session.transaction, Action { schema, catalog: String::new(), run }))
}

fn tables(session: &Session, arguments: &Arguments) -> Result<Box<Source>> {
    let own = session.own_catalog(arguments);
    listing(session, own.into_iter().chain(session.host.attached.iter().cloned()).collect())
}

fn catalog_name(arguments: &Arguments) -> String {
    arguments.text("name").unwrap_or_else(|| "paimon".into())
}

fn listing(session: &Session, catalogs: Vec<Attachment>) -> Result<Box<Source>> {
    let names = ["catalog_name", "database_name", "table_name"];
    let lister = session.clone();
    let run = Box::new(move || {
        let mut rows = Vec::new();
        for attachment in &catalogs {
            let lake = block_on(lister.open_lake(attachment))?;
            let catalog = Some(attachment.name.clone()).filter(|name| !name.is_empty());
            for database in block_on(lake.list_databases())? {
                let tables = block_on(lake.list_tables(&database))?.into_iter();
                rows.extend(
                    tables.map(|table| [catalog.clone(), Some(database.clone()), Some(table)]),
                );
            }
        }
        text_batch(names, &rows)
    });
    let schema = text_batch(names, &[])?.schema();
    Ok(Source::of_action(&session.transaction, Action { schema, catalog: String::new(), run }))
}

fn text_batch<const N: usize>(
    names: [&str; N],
    rows: &[[Option<String>; N]],
) -> Result<RecordBatch> {
    let column = |(position, name)| {
        let values: StringArray =
            rows.iter().map(|row: &[_; N]| Option::as_deref(&row[position])).collect();
        (name, Arc::new(values) as ArrayRef, true)
    };
    Ok(RecordBatch::try_from_iter_with_nullable(names.into_iter().enumerate().map(column))?)
}
