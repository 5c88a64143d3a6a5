//! The table functions. Binding one changes nothing, because DuckDB also binds to explain or to
//! prepare a statement, and may bind twice.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use paimon_core::{
    Catalog, Literal, Result, Table, TableAddress, Version, block_on, call_procedure,
    procedure_result,
};

use crate::arguments::{Arguments, Kind};
use crate::scan::Call;
use crate::session::{DEFAULT_DATABASE, Session};

pub(crate) struct Function {
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    pub(crate) required: &'static [Parameter],
    /// These too go by position or by name.
    pub(crate) optional: &'static [Parameter],
    pub(crate) named_only: &'static [Parameter],
    /// Whether it takes any further arguments.
    pub(crate) is_variadic: bool,
    pub(crate) bind: fn(Session, Arguments) -> Result<Call>,
}

pub(crate) type Parameter = (&'static str, Kind);

pub(crate) const SCAN: &str = "paimon_scan";
pub(crate) const STORAGE: Parameter = ("storage", Kind::Options);
pub(crate) const CATALOG: Parameter = ("catalog", Kind::Options);
pub(crate) const OPTIONS: Parameter = ("options", Kind::Options);
pub(crate) const BRANCH: Parameter = ("branch", Kind::Text);
const TABLE: Parameter = ("table", Kind::Path);

pub(crate) static FUNCTIONS: [Function; 6] = [
    Function {
        name: SCAN,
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
        bind: |session, arguments| open(&session, &arguments).map(Call::reading),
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
        description: "Makes the tables of a Paimon catalog known by their names, and lists them.",
        required: &[("warehouse", Kind::Path)],
        optional: &[("name", Kind::Text)],
        named_only: &[STORAGE, CATALOG],
        is_variadic: false,
        bind: attach,
    },
    Function {
        name: "paimon_detach",
        description: "Forgets a Paimon catalog.",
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

fn open(session: &Session, arguments: &Arguments) -> Result<Table> {
    let address = session.address(arguments.required_text("table")?, arguments)?;
    let mut version = Version::default();
    version.snapshot = arguments.integer("snapshot");
    version.tag = arguments.text("tag").map(str::to_owned);
    version.timestamp = arguments.constant("timestamp").cloned();
    version.branch = arguments.text("branch").map(str::to_owned);
    block_on(async {
        let table = address.open().await?.at(&version).await?;
        match arguments.options("options") {
            Some(options) => table.with_options(options.clone()).await,
            None => Ok(table),
        }
    })
}

fn changes(session: Session, mut arguments: Arguments) -> Result<Call> {
    // Some of these are valid only beside a range.
    let options = arguments.options("options").cloned().unwrap_or_default();
    arguments.declared.remove("options");
    let table = open(&session, &arguments)?;
    let end = |name| arguments.constant(name).unwrap_or(&Literal::Null);
    let changes = block_on(table.changes_between(end("from"), end("to")))?;
    block_on(changes.with_options(options)).map(Call::reading)
}

fn call(session: Session, arguments: Arguments) -> Result<Call> {
    let name = arguments.required_text("procedure")?;
    let name = name.strip_prefix("sys.").unwrap_or(name).to_owned();
    let address = session.address(arguments.required_text("table")?, &arguments)?;
    let with_offset = |(name, value)| match value {
        // Procedures would take a timestamp for the machine's wall clock.
        Literal::Timestamp(_) => {
            (name, Literal::String(format!("{}Z", value.to_string().trim_matches('\''))))
        }
        _ => (name, value),
    };
    let rest: Vec<_> = arguments.rest.into_iter().map(with_offset).collect();
    Ok(Call::acting(procedure_result(&name)?, move || match &address {
        // The catalog also knows `database.*`.
        TableAddress::Named(catalog, table) => {
            let table = (None, Literal::String(table.to_string()));
            let all = [table].into_iter().chain(rest.clone()).collect();
            block_on(call_procedure(catalog.as_ref(), DEFAULT_DATABASE, &name, all))
        }
        _ => block_on(async { address.open().await?.call(&name, rest.clone()).await }),
    }))
}

fn attach(session: Session, arguments: Arguments) -> Result<Call> {
    let warehouse = arguments.required_text("warehouse")?;
    let catalog = session.with(&arguments).open_catalog(Some(warehouse))?;
    let name = catalog_name(&arguments);
    Ok(Call::acting(listing(&[])?.schema(), move || {
        let tables = listing(&[(Some(name.clone()), catalog.clone())])?;
        session.attached.add(&name, catalog.clone());
        Ok(tables)
    }))
}

fn detach(session: Session, arguments: Arguments) -> Result<Call> {
    let name = catalog_name(&arguments);
    let result = text_batch(["detached"], &[[Some(name.clone())]])?;
    Ok(Call::acting(result.schema(), move || {
        session.attached.remove(&name).map(|_| result.clone())
    }))
}

fn tables(session: Session, _: Arguments) -> Result<Call> {
    Ok(Call::acting(listing(&[])?.schema(), move || {
        let own = session.own_catalog()?.map(|catalog| (None, catalog));
        let attached = session.attached.all().into_iter();
        listing(&Vec::from_iter(own.into_iter().chain(attached.map(|(n, c)| (Some(n), c)))))
    }))
}

fn catalog_name(arguments: &Arguments) -> String {
    arguments.text("name").unwrap_or("paimon").to_owned()
}

fn listing(catalogs: &[(Option<String>, Arc<dyn Catalog>)]) -> Result<RecordBatch> {
    let mut rows = Vec::new();
    for (name, catalog) in catalogs {
        for database in block_on(catalog.list_databases())? {
            let tables = block_on(catalog.list_tables(&database))?.into_iter();
            rows.extend(tables.map(|table| [name.clone(), Some(database.clone()), Some(table)]));
        }
    }
    text_batch(["catalog_name", "database_name", "table_name"], &rows)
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
