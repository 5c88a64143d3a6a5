//! `SHOW` and `DESCRIBE`.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringArray};
use paimon_core::{Field, Identifier, Schema};

use super::error::Result;
use super::syntax::Show;
use super::{Options, SqlSession, is_secret};

impl SqlSession {
    pub(super) async fn show(&self, show: Show) -> Result<RecordBatch> {
        let catalogs = &self.catalogs;
        let (heading, mut lines) = match show {
            Show::Catalogs => ("catalog name", catalogs.names()),
            Show::CurrentCatalog => ("current catalog name", vec![catalogs.current.clone()]),
            Show::Databases => ("database name", catalogs.database(&[])?.0.list_databases().await?),
            Show::CurrentDatabase => {
                ("current database name", vec![catalogs.current_database.clone()])
            }
            Show::Tables(database) => {
                let (catalog, database) = catalogs.database(database.as_deref().unwrap_or(&[]))?;
                ("table name", catalog.list_tables(database).await?)
            }
            Show::Partitions(name) => {
                ("partition name", catalogs.table(&name, Options::new()).await?.partitions().await?)
            }
            Show::CreateTable(name) => {
                let table = catalogs.table(&name, Options::new()).await?;
                ("result", vec![create_statement(&catalogs.locate(&name)?.1, table.schema())])
            }
            Show::Columns(name) => {
                return describe(catalogs.table(&name, Options::new()).await?.schema());
            }
        };
        lines.sort();
        Ok(RecordBatch::try_from_iter([(heading, Arc::new(StringArray::from(lines)) as ArrayRef)])?)
    }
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
fn create_statement(name: &Identifier, schema: &Schema) -> String {
    let names = |names: &[String]| names.iter().map(|n| quoted(n)).collect::<Vec<_>>().join(", ");
    let mut elements: Vec<_> = schema.fields.iter().map(column_definition).collect();
    if !schema.primary_keys.is_empty() {
        elements.push(format!("PRIMARY KEY ({}) NOT ENFORCED", names(&schema.primary_keys)));
    }
    let (database, table) = (quoted(&name.database), quoted(&name.table));
    let mut sql = format!("CREATE TABLE {database}.{table} (\n  {}\n)", elements.join(",\n  "));
    if let Some(comment) = schema.comment.as_deref().filter(|comment| !comment.is_empty()) {
        sql += &format!(" COMMENT {}", text(comment));
    }
    if !schema.partition_keys.is_empty() {
        sql += &format!(" PARTITIONED BY ({})", names(&schema.partition_keys));
    }
    let options = schema.options.iter().filter(|(key, _)| *key != "path").map(|(key, value)| {
        format!("{} = {}", text(key), text(if is_secret(key) { "******" } else { value }))
    });
    let options: Vec<_> = options.collect();
    if !options.is_empty() {
        sql += &format!(" WITH (\n  {}\n)", options.join(",\n  "));
    }
    sql
}

fn column_definition(field: &Field) -> String {
    let mut sql = format!("{} {}", quoted(&field.name), field.data_type);
    if let Some(default) = &field.default_value {
        let unquoted = default.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        let is_number = default.parse().is_ok_and(f64::is_finite) && !default.starts_with('+');
        let is_bare = is_number || default.parse::<bool>().is_ok();
        let default = if is_bare { default.clone() } else { text(unquoted.unwrap_or(default)) };
        sql += &format!(" DEFAULT {default}");
    }
    if let Some(comment) = &field.description {
        sql += &format!(" COMMENT {}", text(comment));
    }
    sql
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
