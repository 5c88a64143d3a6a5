//! Reads a data file's statistics in terms of today's columns.

use std::sync::Arc;

use hashbrown::HashMap;

use super::Context;
use crate::error::Result;
use crate::predicate::{ColumnStats, Filter};
use crate::spec::{DataFile, TableSchema};

pub(crate) struct FileStats<'a> {
    context: &'a Context,
    /// Statistics have the columns of the schema that their file was written under.
    schemas: HashMap<i64, Arc<TableSchema>>,
}

impl<'a> FileStats<'a> {
    pub(crate) async fn load(context: &'a Context, mut schema_ids: Vec<i64>) -> Result<Self> {
        schema_ids.sort_unstable();
        schema_ids.dedup();
        let mut schemas = HashMap::new();
        for id in schema_ids {
            schemas.insert(id, context.schema_at(id).await?);
        }
        Ok(Self { context, schemas })
    }

    pub(crate) fn may_match(&self, file: &DataFile, filter: &Filter) -> bool {
        filter.may_match(&|column| self.column(file, column))
    }

    /// Whether these columns have had the same types since the file was written.
    pub(crate) fn has_same_types(&self, file: &DataFile, columns: &[usize]) -> bool {
        let fields = self.schemas.get(&file.schema_id).map_or(&[][..], |s| &s.definition.fields);
        columns
            .iter()
            .map(|column| &self.context.schema.fields[*column])
            .all(|field| fields.iter().any(|old| old.id == field.id && old.kind() == field.kind()))
    }

    pub(crate) fn column(&self, file: &DataFile, column: usize) -> ColumnStats {
        let field = &self.context.schema.fields[column];
        let Some(schema) = self.schemas.get(&file.schema_id) else { return ColumnStats::UNKNOWN };
        let fields = &schema.definition.fields;
        let Some(position) = fields.iter().position(|old| old.id == field.id) else {
            return ColumnStats::all_null(file.rows);
        };
        let old = &fields[position];
        if file.write_columns.as_ref().is_some_and(|written| !written.contains(&old.name)) {
            return ColumnStats::UNKNOWN;
        }
        if old.kind() != field.kind() || field.kind().is_nested() {
            return ColumnStats::UNKNOWN;
        }
        if let Some(key) = self.context.layout.keys.iter().position(|key| *key == column) {
            return file.key_stats.column(key, field.kind(), file.rows);
        }
        let position = match file.value_stats_columns.as_ref().or(file.write_columns.as_ref()) {
            Some(names) => names.iter().position(|name| *name == old.name),
            None => Some(position),
        };
        position
            .map_or(ColumnStats::UNKNOWN, |at| file.value_stats.column(at, field.kind(), file.rows))
    }
}
