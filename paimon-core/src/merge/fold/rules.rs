//! What a writer of changes must know of a table's merge engine.

use super::Folder;
use super::collections::Collection;
use super::function::Function;
use super::numbers::Operator;
use super::plan::Column;
use crate::error::Result;
use crate::options::{ChangelogProducer, MergeEngine, TableOptions};
use crate::types::{RowKind, Schema};

/// What a table does with the rows that stand for an update or a delete.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct MergeRules {
    /// For each column.
    pub accumulations: Vec<Accumulation>,
    /// What a `-D` row does.
    pub deletion: Deletion,
    /// Whether a row is made of several records, as with `partial-update` and `aggregation`.
    pub combines: bool,
    /// Whether a `-U` row is subtracted from the stored one.
    pub subtracts_old_rows: bool,
    /// Whether a `-U` row goes into the changelog, and does no harm.
    pub logs_old_rows: bool,
    /// Whether a `-U` row must be left out. As in Flink, `partial-update` is given an old row only
    /// if it has a function to take it out of.
    pub skips_old_rows: bool,
    /// The positions of the `sequence.field` columns.
    pub sequence: Vec<usize>,
    /// The positions of the columns that order the sequence groups which remove a row.
    pub removal_sequence: Vec<usize>,
    /// If there are such, those of every sequence group. A delete that has some names its groups.
    pub(crate) group_sequences: Vec<usize>,
}

/// Whether a value that is written twice counts twice.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Accumulation {
    /// It does not, or the column has `ignore-retract` and so asks for that.
    None,
    /// It is added up.
    Sum,
    /// By the function of this name, from which no value can be taken out reliably.
    Other(String),
}

/// What a `-D` row does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Deletion {
    /// It removes the row of its key, if the table takes it at all.
    #[default]
    Removes,
    /// Its values are taken out of the row, which stays.
    Retracts,
    /// Nothing, because of `ignore-delete`.
    Ignored,
}

impl MergeRules {
    /// The rules of a table with this definition.
    pub fn of(schema: &Schema) -> Result<Self> {
        let options = TableOptions::new(schema.options.clone())?;
        Self::new(schema, &options, Folder::new(schema, &options)?.as_ref())
    }

    pub(crate) fn new(
        schema: &Schema,
        options: &TableOptions,
        folder: Option<&Folder>,
    ) -> Result<Self> {
        let mut rules = Self {
            accumulations: vec![Accumulation::None; schema.fields.len()],
            logs_old_rows: options.merge_engine() == MergeEngine::Deduplicate
                && options.changelog_producer() == ChangelogProducer::Input,
            skips_old_rows: options.merge_engine() == MergeEngine::PartialUpdate
                && !schema.options.keys().any(|key| key.ends_with("aggregate-function")),
            sequence: schema.indices_of(options.sequence_field())?,
            ..Self::default()
        };
        if let Some(folder) = folder {
            let removers = folder.sequence_groups.iter().filter(|group| group.removes_row);
            rules.removal_sequence = removers.flat_map(|group| group.ordering.clone()).collect();
            let groups =
                folder.sequence_groups.iter().filter(|_| !rules.removal_sequence.is_empty());
            rules.group_sequences = groups.flat_map(|group| group.ordering.clone()).collect();
            rules.accumulations = folder.columns.iter().map(Column::accumulation).collect();
            rules.combines = true;
            rules.subtracts_old_rows = folder.engine == MergeEngine::Aggregation
                && !folder.deletes.drops(RowKind::UpdateBefore);
            if !folder.deletes.remove_row && rules.removal_sequence.is_empty() {
                rules.deletion = Deletion::Retracts;
            }
        }
        if options.ignore_delete() {
            rules.deletion = Deletion::Ignored;
        }
        Ok(rules)
    }

    /// Whether the column decides if a delete is newer than the stored row.
    pub fn orders(&self, column: usize) -> bool {
        self.sequence.contains(&column) || self.removal_sequence.contains(&column)
    }
}

impl Column {
    pub(super) fn accumulation(&self) -> Accumulation {
        let other = || Accumulation::Other(self.aggregate.clone().unwrap_or_default());
        match &self.function {
            _ if self.ignores_retract => Accumulation::None,
            Function::Arithmetic { operator: Operator::Sum, .. } => Accumulation::Sum,
            Function::Arithmetic { .. }
            | Function::Collection(Collection::Collect { distinct: false }) => other(),
            Function::ListAgg(rule) if !rule.distinct => other(),
            _ => Accumulation::None,
        }
    }
}
