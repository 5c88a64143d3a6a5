//! Whose rules a format table's text follows.

use std::collections::BTreeMap;

use crate::types::Schema;

const OPTION: &str = "text-dialect";

/// Whose rules the CSV and JSON of [`Table::over_files`](crate::Table::over_files) follow.
///
/// Unlike Paimon's, the others have empty text, line breaks in quotes, and instants that end in `Z`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TextDialect {
    /// Java Paimon's format tables.
    Paimon,
    /// Flink's `filesystem` connector.
    Flink,
    /// Spark's files.
    Spark,
    /// As Spark's, but a JSON file may be an array of objects, and those may span lines.
    SparkMultiLine,
}

impl TextDialect {
    /// The definition of a table in this dialect.
    pub fn given_to(self, schema: Schema) -> Schema {
        schema.with_option(OPTION, format!("{self:?}"))
    }

    /// That of a table with these options.
    pub fn of(options: &BTreeMap<String, String>) -> Self {
        let is_named = |own: &Self| options.get(OPTION) == Some(&format!("{own:?}"));
        let others = [Self::Flink, Self::Spark, Self::SparkMultiLine];
        others.into_iter().find(is_named).unwrap_or(Self::Paimon)
    }
}
