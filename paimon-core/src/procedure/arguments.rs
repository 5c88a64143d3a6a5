//! Matches a call's arguments with a procedure's parameters.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::catalog::{Catalog, Identifier, alter};
use crate::error::{Error, Result, suggestion};
use crate::metadata::{Context, Selection};
use crate::predicate::Filter;
use crate::secrets::masked_value;
use crate::table::Table;
use crate::types::SchemaChange;
use crate::types::clock::parse_instant;
use crate::types::{Datum, Literal, TypeKind, java_text};

/// Where a call finds its table.
pub(super) enum Subject<'a> {
    /// By its `table` argument. The text is the database of a name that has none.
    Catalog(&'a dyn Catalog, &'a str),
    /// It has no `table` argument.
    Table(Table),
}

pub(super) struct Arguments<'a> {
    subject: Subject<'a>,
    /// By each parameter's first spelling. Nulls are left out.
    values: BTreeMap<&'static str, Literal>,
}

impl<'a> Arguments<'a> {
    pub(super) fn bind(
        subject: Subject<'a>,
        parameters: &'static [&'static str],
        given: Vec<(Option<String>, Literal)>,
    ) -> Result<Self> {
        let parameters = &parameters[usize::from(matches!(subject, Subject::Table(_)))..];
        let mut values = BTreeMap::new();
        for (position, (name, value)) in given.into_iter().enumerate() {
            let parameter = match &name {
                None => parameters.get(position).ok_or_else(|| {
                    Error::invalid(format!("it takes at most {} arguments", parameters.len()))
                }),
                Some(name) => {
                    let is_named =
                        |p: &&&str| p.split('|').any(|known| known.eq_ignore_ascii_case(name));
                    parameters.iter().find(is_named).ok_or_else(|| {
                        let hint = suggestion(name, parameters.iter().flat_map(|p| p.split('|')));
                        Error::invalid(format!("it has no parameter `{name}`{hint}"))
                    })
                }
            }?;
            let parameter = parameter.split('|').next().unwrap_or(parameter);
            if values.insert(parameter, value).is_some() {
                return Err(Error::invalid(format!("`{parameter}` is given twice")));
            }
        }
        values.retain(|_, value| *value != Literal::Null);
        Ok(Self { subject, values })
    }

    /// Empty text counts as absent, because Flink users pass it to skip a position.
    pub(super) fn text(&self, name: &str) -> Result<Option<&str>> {
        Ok(self.text_or_empty(name)?.filter(|text| !text.trim().is_empty()))
    }

    pub(super) fn text_or_empty(&self, name: &str) -> Result<Option<&str>> {
        match self.values.get(name) {
            None => Ok(None),
            Some(Literal::String(text)) => Ok(Some(text)),
            Some(other) => Err(Error::invalid(format!("`{name}` must be text, not {other}"))),
        }
    }

    pub(super) fn required_text(&self, name: &str) -> Result<&str> {
        self.text(name)?.ok_or_else(|| Error::invalid(format!("it needs the argument `{name}`")))
    }

    pub(super) fn integer(&self, name: &str) -> Result<Option<i64>> {
        match self.values.get(name) {
            None => Ok(None),
            Some(Literal::Int(value)) => Ok(Some(*value)),
            Some(other) => Err(Error::invalid(format!("`{name}` must be an integer, not {other}"))),
        }
    }

    /// False if it is absent.
    pub(super) fn flag(&self, name: &str) -> Result<bool> {
        match self.values.get(name) {
            None => Ok(false),
            Some(Literal::Boolean(value)) => Ok(*value),
            Some(other) => {
                Err(Error::invalid(format!("`{name}` must be TRUE or FALSE, not {other}")))
            }
        }
    }

    /// Milliseconds since 1970, from a local time as text or as a timestamp.
    pub(super) fn instant(&self, name: &str) -> Result<Option<i64>> {
        let text = match self.values.get(name) {
            Some(Literal::Timestamp(nanos)) => {
                java_text(&Datum::Int(*nanos), &TypeKind::Timestamp(3), false)?
            }
            _ => self.text(name)?.map(str::to_owned),
        };
        let instant = text.as_deref().map(parse_instant).transpose();
        instant.map_err(|error| error.within(format_args!("`{name}`")))
    }

    pub(super) fn required_integer(&self, name: &str) -> Result<i64> {
        self.integer(name)?.ok_or_else(|| Error::invalid(format!("it needs the argument `{name}`")))
    }

    /// Refuses parameters that Java has and this library lacks.
    pub(super) fn refuse(&self, names: &[&str]) -> Result<()> {
        let is_given = |name: &&&str| !matches!(self.text(name), Ok(None));
        match names.iter().find(is_given) {
            Some(name) => {
                Err(Error::unsupported(format!("the argument `{name}` is not supported")))
            }
            None => Ok(()),
        }
    }

    fn identifier(&self, database: &str) -> Result<Identifier> {
        let name = self.required_text("table")?;
        let (database, table) = name.split_once('.').unwrap_or((database, name));
        Ok(Identifier::new(database.trim_matches('`'), table.trim_matches('`')))
    }

    /// The table, or for the name `*` all of a database.
    pub(super) async fn tables(&self) -> Result<Vec<Arc<Context>>> {
        if let Subject::Catalog(catalog, database) = self.subject
            && let Identifier { database, table } = self.identifier(database)?
            && table == "*"
        {
            let mut all = Vec::new();
            for name in catalog.list_tables(&database).await? {
                // Tables with no snapshots are passed over.
                all.extend(catalog.table(&Identifier::new(&database, name)).await?.data().cloned());
            }
            return Ok(all);
        }
        Ok(vec![self.table().await?])
    }

    pub(super) async fn alter_table(&self, changes: &[SchemaChange]) -> Result<()> {
        match &self.subject {
            Subject::Catalog(catalog, database) => {
                catalog.alter_table(&self.identifier(database)?, changes).await
            }
            Subject::Table(Table { context, .. }) => {
                alter(context.clone(), changes).await.map_err(|error| context.blame(error))
            }
        }
    }

    /// The table, with the `options` argument applied.
    pub(super) async fn table(&self) -> Result<Arc<Context>> {
        let table = match &self.subject {
            Subject::Catalog(catalog, database) => {
                catalog.table(&self.identifier(database)?).await?
            }
            Subject::Table(table) => table.clone(),
        };
        let options = self.text("options")?.map(option_pairs).transpose()?.unwrap_or_default();
        Ok(table.with_options(options.into_iter().collect()).await?.data()?.clone())
    }

    /// The table, unless it has a setting that this library's changes would not live up to.
    pub(super) async fn writable_table(&self) -> Result<Arc<Context>> {
        let context = self.table().await?;
        context.check_writable().map_err(|error| context.blame(error))?;
        Ok(context)
    }

    /// From text such as `dt=20250301,hh=8;dt=20250302`. All partitions if it is absent.
    pub(super) fn partitions(&self, name: &str, context: &Context) -> Result<Selection> {
        let Some(text) = self.text(name)? else { return Ok(Selection::default()) };
        let literal =
            |(column, value): (String, String)| match value == context.partitions.default_name {
                true => (column, Literal::Null),
                false => (column, Literal::String(value)),
            };
        let filter = |spec: &str| {
            context.partition_filter(&Vec::from_iter(pairs(spec)?.into_iter().map(literal)))
        };
        let specs = text.split(';').filter(|spec| !spec.trim().is_empty());
        Ok(Selection::matching(Filter::Or(specs.map(filter).collect::<Result<_>>()?)))
    }
}

/// Like [`pairs`], but a value may be a list: `file.compression.per.level=0:lz4,1:zstd`.
fn option_pairs(text: &str) -> Result<Vec<(String, String)>> {
    let mut options: Vec<(String, String)> = Vec::new();
    for part in text.split(',') {
        match options.last_mut() {
            Some((_, value)) if !part.contains('=') => *value = format!("{value},{}", part.trim()),
            _ => options.extend(pairs(part)?),
        }
    }
    Ok(options)
}

/// Parses `key=value,key=value`. Spark quotes its values.
fn pairs(text: &str) -> Result<Vec<(String, String)>> {
    let pair = |pair: &str| {
        let malformed =
            || Error::invalid(format!("'{}' is not key=value", masked_value(pair, pair)));
        let (key, value) = pair.split_once('=').ok_or_else(malformed)?;
        Ok((key.trim().to_owned(), value.trim().trim_matches(['\'', '"']).to_owned()))
    };
    text.split(',').map(pair).collect()
}
