//! Temporary tables, with four of Flink's connectors.

mod datagen;
mod endless;
mod filesystem;

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use datagen::Generator;
pub(crate) use endless::Endless;
use paimon_core::{Controls, ErrorKind, Field, Schema, Table, masked_value};
use paimon_datafusion::PaimonTableProvider;

use super::catalogs::Registered;
use super::computed::is_of_outline;
use super::error::{Failure, Result, no_such_column};
use super::insert::ensure_distinct;
use super::statement_set::Sink;
use super::syntax::Insert;
use super::{Options, SqlSession};

const CONNECTOR: &str = "connector";

pub(crate) struct Temporary {
    name: String,
    pub definition: Schema,
    connector: Connector,
}

enum Connector {
    Files(Table),
    Datagen(Arc<Generator>),
    Print,
    Blackhole,
}

/// Whether it is a temporary table's files, which end even in streaming mode.
pub(crate) fn is_bounded(table: &Table) -> bool {
    filesystem::is_of_connector(table)
}

impl Temporary {
    fn new(name: String, definition: Schema, storage: &Options) -> Result<Self> {
        if definition.fields.is_empty() {
            return Err(Failure::invalid("it needs a column"));
        }
        ensure_distinct(definition.fields.iter().map(|field| &field.name))?;
        let mut options = definition.options.clone();
        // A connector's parallelism changes no result.
        options.retain(|key, _| {
            !is_of_outline(key) && !matches!(key.as_str(), "sink.parallelism" | "scan.parallelism")
        });
        let kind = options.remove(CONNECTOR).ok_or_else(|| {
            Failure::invalid("it needs a 'connector': filesystem, datagen, print or blackhole")
        })?;
        let connector = match kind.as_str() {
            "filesystem" => {
                Connector::Files(filesystem::table(&name, &definition, &mut options, storage)?)
            }
            "datagen" => Connector::Datagen(Arc::new(Generator::new(&definition, &mut options)?)),
            "print" => Connector::Print,
            "blackhole" => Connector::Blackhole,
            _ => {
                let refusal = Failure::unsupported(format_args!("the connector '{kind}'"));
                return Err(
                    refusal.followed_by("; there are filesystem, datagen, print and blackhole")
                );
            }
        };
        match options.first_key_value() {
            Some((key, value)) => Err(Failure::unsupported(format_args!(
                "with the connector '{kind}', '{key}' = '{}'",
                masked_value(key, value)
            ))),
            None => Ok(Self { name, definition, connector }),
        }
    }

    pub(crate) fn source(&self) -> Result<Arc<dyn TableProvider>> {
        match &self.connector {
            Connector::Files(files) => Ok(Arc::new(PaimonTableProvider::new(files.clone()))),
            Connector::Datagen(generator) => generator.table().map_err(|e| e.within(&self.name)),
            _ => Err(self.misuse("takes INSERT only")),
        }
    }

    /// The table that writes go to.
    pub(crate) fn table(&self, controls: &Controls) -> Result<Table> {
        match &self.connector {
            Connector::Files(files) => Ok(files.with_controls(controls)?),
            Connector::Datagen(_) => Err(self.misuse("can only be read")),
            _ => Err(self.misuse("takes INSERT only")),
        }
    }

    /// `None` unless its rows are stored nowhere.
    pub(crate) fn sink(&self) -> Option<Sink> {
        match self.connector {
            Connector::Print => Some(Sink::Print(self.definition.fields.clone())),
            Connector::Blackhole => Some(Sink::Blackhole(self.definition.fields.clone())),
            _ => None,
        }
    }

    fn misuse(&self, rule: &str) -> Failure {
        let kind = self.definition.options.get(CONNECTOR).map_or("", String::as_str);
        Failure::invalid(format!("`{}` has the connector '{kind}', so it {rule}", self.name))
    }
}

impl SqlSession {
    pub(super) fn add_temporary_table(
        &mut self,
        name: Vec<String>,
        definition: Schema,
        replaces: bool,
        if_not_exists: bool,
    ) -> Result<()> {
        let Ok([name]) = <[String; 1]>::try_from(name) else {
            return Err(Failure::unsupported("a temporary table in a named database"));
        };
        let table = Temporary::new(name.clone(), definition, &self.catalogs.storage_options());
        let table = table.map_err(|e| e.within(format_args!("temporary table `{name}`")))?;
        self.catalogs.register(
            name,
            Registered::Temporary(Box::new(table)),
            replaces,
            if_not_exists,
        )
    }

    pub(super) fn drop_temporary_table(&mut self, name: &[String], if_exists: bool) -> Result<()> {
        if self.catalogs.temporary(name).is_some() {
            self.catalogs.registered.remove(&name[0]);
        } else if !if_exists {
            let message = format!("there is no temporary table `{}`", name.join("."));
            return Err(Failure::new(ErrorKind::NotFound, message));
        }
        Ok(())
    }

    /// The rows of an `INSERT`, with all of the table's columns.
    pub(super) async fn plan_for_sink(
        &self,
        table: &Temporary,
        insert: Insert,
    ) -> Result<LogicalPlan> {
        let has_partition = !insert.partition.is_empty() || !insert.dynamic_partition.is_empty();
        if has_partition || insert.by_name || !insert.options.is_empty() {
            return Err(table.misuse("takes no PARTITION, BY NAME or OPTIONS"));
        }
        let fields = &table.definition.fields;
        let find = |name: &String| {
            let names = fields.iter().map(|field| field.name.as_str());
            let found = fields.iter().find(|field| field.name == *name);
            found.cloned().ok_or_else(|| no_such_column(name, name, names))
        };
        let targets = match &insert.columns {
            Some(names) => names.iter().map(find).collect::<Result<Vec<_>>>()?,
            None => fields.clone(),
        };
        ensure_distinct(targets.iter().map(|field| &field.name))?;
        let source = self.plan_rows(insert.source, &targets).await?;
        let given = source.schema().columns();
        let column = |field: &Field| {
            let position = targets.iter().position(|target| target.name == field.name);
            let value =
                position.map_or(lit(ScalarValue::Null), |at| Expr::Column(given[at].clone()));
            value.alias(&field.name)
        };
        Ok(LogicalPlanBuilder::from(source).project(fields.iter().map(column))?.build()?)
    }
}
