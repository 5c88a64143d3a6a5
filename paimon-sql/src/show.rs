//! `SHOW` and `DESCRIBE`.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringArray};
use datafusion::arrow::compute::{filter, like, not, or};
use paimon_core::{DataType, Field, Identifier, Schema, TypeKind, masked_value, procedures};

use super::computed::{Outline, described, is_of_outline};
use super::error::Result;
use super::functions::callable_names;
use super::syntax::{NamePattern, Show};
use super::views::Relation;
use super::{Options, SqlSession, unquoted};

impl SqlSession {
    pub(super) async fn show(&self, show: Show, like: Option<NamePattern>) -> Result<RecordBatch> {
        let catalogs = &self.catalogs;
        let (heading, lines) = match show {
            Show::Catalogs => ("catalog name", catalogs.names()),
            Show::CurrentCatalog => ("current catalog name", vec![catalogs.current.clone()]),
            Show::Databases => ("database name", catalogs.database(&[])?.0.list_databases().await?),
            Show::CurrentDatabase => {
                ("current database name", vec![catalogs.current_database.clone()])
            }
            Show::Tables(database) => {
                let (catalog, name) = catalogs.database(database.as_deref().unwrap_or(&[]))?;
                let mut names = catalog.list_tables(name).await?;
                for name in catalogs.registered.keys().filter(|_| database.is_none()) {
                    if catalogs.temporary(std::slice::from_ref(name)).is_some()
                        && !names.contains(name)
                    {
                        names.push(name.clone());
                    }
                }
                ("table name", names)
            }
            Show::Views(database) => {
                ("view name", self.view_names(database.as_deref().unwrap_or(&[])).await?)
            }
            Show::Functions { of_system, of_users } => {
                let mut names =
                    if of_users { self.function_names().await? } else { Default::default() };
                names.extend(callable_names(&self.state).into_iter().filter(|_| of_system));
                ("function name", Vec::from_iter(names))
            }
            Show::Function(name) => ("result", vec![self.function_description(&name).await?]),
            Show::Details(name) => return self.describe_extended(&name).await,
            Show::TableDetails(database, spec) => {
                let (catalog, name) = catalogs.database(&database)?;
                let names = chosen(catalog.list_tables(name).await?, like)?;
                let names = names.as_string::<i32>().iter().flatten().map(str::to_owned).collect();
                return self.show_extended(&database, names, spec).await;
            }
            Show::Procedures => {
                ("procedure name", procedures().iter().map(|own| own.name.to_owned()).collect())
            }
            Show::CreateView(name) => ("result", vec![self.view_statement(&name).await?]),
            Show::Partitions(name, spec) => {
                let table = catalogs.table(&name, Options::new()).await?;
                ("partition name", table.partitions_with(&self.partition(&table, spec)?).await?)
            }
            Show::Options(name) => return options(&catalogs.definition(&name).await?),
            Show::Tags(name) => ("tag", self.tag_names(&name).await?),
            Show::CreateTable(name) => {
                let start = match catalogs.temporary(&name) {
                    Some(_) => format!("TEMPORARY TABLE {}", quoted(&name.concat())),
                    None => {
                        let Identifier { database, table, .. } = catalogs.locate(&name)?.1;
                        format!("TABLE {}.{}", quoted(&database), quoted(&table))
                    }
                };
                ("result", vec![create_statement(&start, &catalogs.definition(&name).await?)])
            }
            Show::Columns(name) => {
                if let Some(table) = catalogs.temporary(&name) {
                    return describe(&described(&table.definition));
                }
                return match self.table_or_view(&name, Options::new()).await? {
                    Relation::Table(table) => describe(&described(table.schema())),
                    Relation::View(view, _) => describe(&Schema::new(view.columns)),
                };
            }
        };
        Ok(RecordBatch::try_from_iter([(heading, chosen(lines, like)?)])?)
    }
}

/// Sorted.
fn chosen(mut names: Vec<String>, like: Option<NamePattern>) -> Result<ArrayRef> {
    names.sort();
    let names = StringArray::from(names);
    Ok(match like {
        Some(pattern) => filter(&names, &matching(&names, &pattern)?)?,
        None => Arc::new(names),
    })
}

/// `%` and `_` are Flink's wildcards; `*`, and `|` between choices, are Spark's.
fn matching(names: &StringArray, pattern: &NamePattern) -> Result<BooleanArray> {
    let mut found = BooleanArray::from(vec![false; names.len()]);
    for choice in pattern.text.split('|') {
        found = or(&found, &like(names, &StringArray::new_scalar(choice.replace('*', "%")))?)?;
    }
    Ok(if pattern.negated { not(&found)? } else { found })
}

fn options(schema: &Schema) -> Result<RecordBatch> {
    let (keys, values): (Vec<_>, Vec<_>) = shown_options(schema).unzip();
    let column = |texts| Arc::new(StringArray::from(texts)) as ArrayRef;
    Ok(RecordBatch::try_from_iter([("key", column(keys)), ("value", column(values))])?)
}

pub(super) fn shown_options(schema: &Schema) -> impl Iterator<Item = (&str, &str)> {
    let options =
        schema.options.iter().filter(|(key, _)| *key != "path" || is_over_a_folder(schema));
    options.map(|(key, value)| (key.as_str(), masked_value(key, value)))
}

fn is_over_a_folder(schema: &Schema) -> bool {
    schema.options.get("connector").is_some_and(|kind| kind == "filesystem")
        || is_of_type(schema, "format-table")
        || is_of_type(schema, "object-table")
}

fn is_of_type(schema: &Schema, kind: &str) -> bool {
    schema.options.get("type").is_some_and(|own| own.eq_ignore_ascii_case(kind))
}

fn describe(schema: &Schema) -> Result<RecordBatch> {
    let texts = |text: &dyn Fn(&Field) -> Option<String>| -> ArrayRef {
        Arc::new(schema.fields.iter().map(text).collect::<StringArray>())
    };
    let nullable: BooleanArray = schema.fields.iter().map(|f| Some(f.data_type.nullable)).collect();
    let key = format!("PRI({})", schema.primary_keys.join(", "));
    Ok(RecordBatch::try_from_iter([
        ("name", texts(&|field| Some(field.name.clone()))),
        ("type", texts(&|field| Some(field.data_type.kind.to_string()))),
        ("null", Arc::new(nullable)),
        ("key", texts(&|field| schema.primary_keys.contains(&field.name).then(|| key.clone()))),
        ("default", texts(&|field| field.default_value.clone())),
        ("comment", texts(&|field| field.description.clone())),
    ])?)
}

/// The statement that makes an empty table like this one.
fn create_statement(start: &str, schema: &Schema) -> String {
    let names = |names: &[String]| names.iter().map(|n| quoted(n)).collect::<Vec<_>>().join(", ");
    let mut elements =
        Outline::of(schema).elements(schema.fields.iter().map(column_definition).collect());
    if !schema.primary_keys.is_empty() {
        elements.push(format!("PRIMARY KEY ({}) NOT ENFORCED", names(&schema.primary_keys)));
    }
    let mut sql = format!("CREATE {start}");
    if !is_of_type(schema, "object-table") {
        sql += &format!(" (\n  {}\n)", elements.join(",\n  "));
    }
    if let Some(comment) = schema.comment.as_deref().filter(|comment| !comment.is_empty()) {
        sql += &format!(" COMMENT {}", text(comment));
    }
    if !schema.partition_keys.is_empty() {
        sql += &format!(" PARTITIONED BY ({})", names(&schema.partition_keys));
    }
    let options = shown_options(schema)
        .filter(|(key, _)| !is_of_outline(key))
        .map(|(key, value)| format!("{} = {}", text(key), text(value)));
    let options: Vec<_> = options.collect();
    if !options.is_empty() {
        sql += &format!(" WITH (\n  {}\n)", options.join(",\n  "));
    }
    sql
}

fn column_definition(field: &Field) -> String {
    let mut sql = format!("{} {}", quoted(&field.name), spelled(&field.data_type));
    if let Some(default) = &field.default_value {
        let is_number = default.parse().is_ok_and(f64::is_finite) && !default.starts_with('+');
        let is_bare = is_number || default.parse::<bool>().is_ok();
        let default = if is_bare { default.clone() } else { text(unquoted(default)) };
        sql += &format!(" DEFAULT {default}");
    }
    if let Some(comment) = &field.description {
        sql += &format!(" COMMENT {}", text(comment));
    }
    sql
}

/// With the comments of nested fields, which a type's own text leaves out.
fn spelled(data_type: &DataType) -> String {
    let kind = match &data_type.kind {
        TypeKind::Array(element) => format!("ARRAY<{}>", spelled(element)),
        TypeKind::Multiset(element) => format!("MULTISET<{}>", spelled(element)),
        TypeKind::Map(key, value) => format!("MAP<{}, {}>", spelled(key), spelled(value)),
        TypeKind::Row(fields) => {
            let field = |field: &Field| {
                let comment = field.description.as_ref().map(|words| format!(" {}", text(words)));
                let (name, kind) = (quoted(&field.name), spelled(&field.data_type));
                format!("{name} {kind}{}", comment.unwrap_or_default())
            };
            format!("ROW<{}>", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    };
    if data_type.nullable { kind } else { kind + " NOT NULL" }
}

pub(super) fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub(super) fn text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
