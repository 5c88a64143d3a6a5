//! Spark's `DESCRIBE EXTENDED` and `SHOW TABLE EXTENDED`.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringArray};
use paimon_core::{Field, Table};

use super::computed::described;
use super::error::Result;
use super::partitions::counting_scan;
use super::show::shown_options;
use super::syntax::PartitionSpec;
use super::views::Relation;
use super::{Options, SqlSession};

type Facts = Vec<(&'static str, String)>;

impl SqlSession {
    pub(super) async fn describe_extended(&self, name: &[String]) -> Result<RecordBatch> {
        let (schema, facts) = match self.catalogs.temporary(name) {
            Some(table) => (
                described(&table.definition),
                vec![("Type", "TEMPORARY".into()), properties(&table.definition)],
            ),
            None => match self.table_or_view(name, Options::new()).await? {
                Relation::Table(table) => (described(table.schema()), facts(&table)?),
                Relation::View(view, _) => {
                    let facts = vec![("Type", "VIEW".into()), ("View Text", view.query)];
                    (paimon_core::Schema::new(view.columns), facts)
                }
            },
        };
        let column = |field: &Field| {
            (field.name.clone(), field.data_type.kind.to_string(), field.description.clone())
        };
        let heading = |text: &str| (text.to_owned(), String::new(), None);
        let mut lines = Vec::from_iter(schema.fields.iter().map(column));
        if !schema.partition_keys.is_empty() {
            lines.push(heading("# Partition Information"));
            let field = |key: &String| schema.fields.iter().find(|field| field.name == *key);
            lines.extend(schema.partition_keys.iter().filter_map(field).map(column));
        }
        lines.extend([heading(""), heading("# Detailed Table Information")]);
        lines.extend(facts.into_iter().map(|(name, value)| (name.to_owned(), value, None)));
        Ok(RecordBatch::try_from_iter([
            ("col_name", texts(lines.iter().map(|line| Some(&line.0)))),
            ("data_type", texts(lines.iter().map(|line| Some(&line.1)))),
            ("comment", texts(lines.iter().map(|line| line.2.as_ref()))),
        ])?)
    }

    /// Of the `tables` of a database, or of one partition of each.
    pub(super) async fn show_extended(
        &self,
        database: &[String],
        tables: Vec<String>,
        spec: PartitionSpec,
    ) -> Result<RecordBatch> {
        let (catalog, database) = self.catalogs.split_database(database)?;
        let mut information = Vec::new();
        for name in &tables {
            let table = self
                .catalogs
                .table(&[catalog, database, name].map(str::to_owned), Options::new())
                .await?;
            let mut facts = facts(&table)?;
            if !spec.is_empty() {
                let partition = self.existing_partition(&table, spec.clone()).await?;
                let bytes = counting_scan(&table, &partition).await?.statistics().bytes;
                facts.push((
                    "Partition Values",
                    format!("[{}]", table.partitions_with(&partition).await?.join(", ")),
                ));
                facts.push(("Partition Statistics", format!("{bytes} bytes")));
            }
            let columns =
                table.schema().fields.iter().map(|it| format!("{} {}", it.name, it.data_type));
            facts.push(("Schema", Vec::from_iter(columns).join(", ")));
            information.push(String::from_iter(
                facts.iter().map(|(name, value)| format!("{name}: {value}\n")),
            ));
        }
        Ok(RecordBatch::try_from_iter([
            ("namespace", texts(tables.iter().map(|_| Some(database)))),
            ("tableName", texts(tables.iter().map(Some))),
            ("isTemporary", Arc::new(BooleanArray::from(vec![false; tables.len()]))),
            ("information", texts(information.iter().map(Some))),
        ])?)
    }
}

fn facts(table: &Table) -> Result<Facts> {
    let schema = table.schema();
    let all = [
        ("Name", table.name().to_owned()),
        ("Type", schema.options.get("type").map_or("TABLE".into(), |kind| kind.to_uppercase())),
        ("Comment", schema.comment.clone().unwrap_or_default()),
        ("Location", table.location()?),
        ("Provider", "paimon".into()),
        ("Primary Key", schema.primary_keys.join(", ")),
        ("Partition Columns", schema.partition_keys.join(", ")),
        properties(schema),
    ];
    Ok(all.into_iter().filter(|(_, value)| !value.is_empty()).collect())
}

fn properties(schema: &paimon_core::Schema) -> (&'static str, String) {
    let pairs = Vec::from_iter(shown_options(schema).map(|(key, value)| format!("{key}={value}")));
    ("Table Properties", format!("[{}]", pairs.join(", ")))
}

fn texts(values: impl Iterator<Item = Option<impl AsRef<str>>>) -> ArrayRef {
    Arc::new(StringArray::from_iter(values))
}
