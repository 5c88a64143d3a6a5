//! Reads a table's merge rules from its options, and refuses those that contradict each other.

use arrow::array::ArrayRef;
use arrow::compute::take;

use super::function::{Function, Pick};
use super::script::Script;
use super::{Folder, bitmaps, collections, listagg, nested_partial, numbers, picks};
use crate::error::{Error, Result};
use crate::options::{MergeEngine, TableOptions};
use crate::types::{Field, RowKind, Schema};

/// How one column is merged.
#[derive(Debug)]
pub(super) struct Column {
    pub name: String,
    pub nullable: bool,
    pub function: Function,
    /// The function's name, where the column is aggregated.
    pub aggregate: Option<String>,
    pub ignores_retract: bool,
    /// The sequence group that it orders or belongs to.
    pub group: Option<usize>,
}

#[derive(Debug)]
pub(super) struct SequenceGroup {
    /// Positions of the ordering columns.
    pub ordering: Vec<usize>,
    /// Whether a `-D` that is not older than the stored row removes the whole row.
    pub removes_row: bool,
}

/// What the options say about `-U` and `-D` rows.
#[derive(Debug)]
pub(super) struct Deletes {
    pub ignore_all: bool,
    pub ignore_update_before: bool,
    /// Any `-D` removes the whole row.
    pub remove_row: bool,
}

impl Deletes {
    /// Whether a write drops retractions of this kind.
    pub(super) fn drops(&self, kind: RowKind) -> bool {
        self.ignore_all || (self.ignore_update_before && kind == RowKind::UpdateBefore)
    }
}

impl Folder {
    /// `None` where a key's row is one of its records as it stands.
    pub(crate) fn new(schema: &Schema, options: &TableOptions) -> Result<Option<Self>> {
        let engine = options.merge_engine();
        let remove_row = match engine {
            _ if schema.primary_keys.is_empty() => return Ok(None),
            MergeEngine::Deduplicate | MergeEngine::FirstRow => return Ok(None),
            MergeEngine::PartialUpdate => options.partial_update_remove_record_on_delete(),
            MergeEngine::Aggregation => options.aggregation_remove_record_on_delete(),
        };
        let deletes = Deletes {
            ignore_all: options.ignore_delete(),
            ignore_update_before: options.ignore_update_before(),
            remove_row,
        };
        let mut folder = Self { engine, columns: Vec::new(), sequence_groups: Vec::new(), deletes };
        let mut membership = vec![None; schema.fields.len()];
        if engine == MergeEngine::PartialUpdate {
            folder.read_sequence_groups(schema, options, &mut membership)?;
            folder.check_delete_options(options)?;
        }
        for (position, (field, group)) in schema.fields.iter().zip(membership).enumerate() {
            let column = folder.plan_column(schema, options, position, group);
            let column = column.map_err(|e| e.within(format_args!("column `{}`", field.name)))?;
            folder.columns.push(column);
        }
        Ok(Some(folder))
    }

    fn read_sequence_groups(
        &mut self,
        schema: &Schema,
        options: &TableOptions,
        membership: &mut [Option<usize>],
    ) -> Result<()> {
        let mut removers = options.partial_update_remove_record_on_sequence_group();
        for (index, (ordering, protected)) in options.sequence_groups().enumerate() {
            let key = format!("option 'fields.{}.sequence-group'", ordering.join(","));
            let wrong = |fault: String| Err(Error::invalid(fault).within(&key));
            if ordering.is_empty() || protected.is_empty() {
                return wrong("a group needs ordering columns and columns to protect".into());
            }
            for name in ordering.iter().chain(&protected) {
                let position = schema.index_of(name).map_err(|error| error.within(&key))?;
                if schema.primary_keys.contains(name) {
                    return wrong(format!("`{name}` is in the primary key, which never changes"));
                }
                if membership[position].replace(index).is_some_and(|other| other != index) {
                    return wrong(format!("`{name}` is in another sequence group already"));
                }
            }
            let removes_row = removers.iter().any(|name| ordering.contains(name));
            removers.retain(|name| !ordering.contains(name));
            let ordering = schema.indices_of(ordering)?;
            self.sequence_groups.push(SequenceGroup { ordering, removes_row });
        }
        removers.first().map_or(Ok(()), |name| {
            Err(Error::invalid(format!(
                "option 'partial-update.remove-record-on-sequence-group' names `{name}`, \
                 which is not an ordering column of a sequence group"
            )))
        })
    }

    fn check_delete_options(&self, options: &TableOptions) -> Result<()> {
        let on_delete = "partial-update.remove-record-on-delete";
        let on_group = "partial-update.remove-record-on-sequence-group";
        if self.deletes.remove_row && options.ignore_delete() {
            return Err(contradiction(on_delete, "ignore-delete"));
        }
        if self.deletes.remove_row && !self.sequence_groups.is_empty() {
            return Err(contradiction(on_delete, "fields.<column>.sequence-group"));
        }
        if options.ignore_delete() && self.sequence_groups.iter().any(|group| group.removes_row) {
            return Err(contradiction(on_group, "ignore-delete"));
        }
        Ok(())
    }

    fn plan_column(
        &self,
        schema: &Schema,
        options: &TableOptions,
        position: usize,
        group: Option<usize>,
    ) -> Result<Column> {
        let field = &schema.fields[position];
        let own = options.column(&field.name);
        let named = own.aggregate_function().or(options.fields_default_aggregate_function());
        named.map(Function::check_name).transpose()?;
        let plain = |pick| Ok(Column::plain(field, pick, group));
        if schema.primary_keys.contains(&field.name) {
            return plain(Pick::Input);
        }
        if group.is_some_and(|group| self.sequence_groups[group].ordering.contains(&position)) {
            if field.kind().is_nested() {
                return Err(Error::invalid(format!("a {} cannot order a group", field.kind())));
            }
            return plain(Pick::Ordering);
        }
        let name = match (self.engine, named, group) {
            (MergeEngine::Aggregation, ..) if options.sequence_field().contains(&field.name) => {
                "last_value"
            }
            (MergeEngine::Aggregation, ..) => named.unwrap_or("last_non_null_value"),
            (_, None, Some(_)) => return plain(Pick::Protected),
            (_, None | Some("last_non_null_value"), None) => return plain(Pick::LastNonNull),
            (_, Some(name), Some(_)) => name,
            (_, Some(name), None) => {
                return Err(Error::invalid(format!(
                    "in a partial-update table, {name} works only inside a sequence group; \
                     list the column in a 'fields.<ordering column>.sequence-group'"
                )));
            }
        };
        if own.ignore_retract() && options.aggregation_remove_record_on_delete() {
            let key = format!("fields.{}.ignore-retract", field.name);
            return Err(contradiction(&key, "aggregation.remove-record-on-delete"));
        }
        Ok(Column {
            function: Function::new(name, field.kind(), own)?,
            aggregate: Some(name.to_owned()),
            ignores_retract: own.ignore_retract(),
            ..Column::plain(field, Pick::Input, group)
        })
    }
}

impl Column {
    fn plain(field: &Field, pick: Pick, group: Option<usize>) -> Self {
        Self {
            name: field.name.clone(),
            nullable: field.data_type.nullable,
            function: Function::Pick(pick),
            aggregate: None,
            ignores_retract: false,
            group,
        }
    }

    /// The column's value for each group of the script.
    pub(super) fn replay(&self, array: &ArrayRef, script: &Script) -> Result<ArrayRef> {
        match &self.function {
            Function::Pick(pick) => {
                Ok(take(array, &picks::rows(*pick, self, array, script)?, None)?)
            }
            Function::Extreme(wins) => picks::extreme(*wins, self, array, script),
            Function::Arithmetic { operator, fails_on_overflow } => {
                numbers::fold(*operator, *fails_on_overflow, self, array, script)
            }
            Function::ListAgg(rule) => listagg::fold(rule, self, array, script),
            Function::Collection(rule) => collections::fold(rule, self, array, script),
            Function::NestedPartialUpdate(key) => nested_partial::fold(key, self, array, script),
            Function::Bitmap(format) => bitmaps::fold(*format, self, array, script),
        }
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        error.within(format_args!("column `{}`", self.name))
    }

    pub(super) fn check_retraction(&self, kind: RowKind) -> Result<()> {
        if !self.ignores_retract && !self.function.retracts() {
            return Err(self.blame(self.cannot_retract()));
        }
        // In a sequence group, a leading retraction fills the row first; elsewhere it meets null.
        let may_become_null = match self.function {
            _ if self.ignores_retract => self.group.is_none(),
            Function::Pick(pick) => !matches!(pick, Pick::Input | Pick::Ordering),
            Function::Arithmetic { operator: numbers::Operator::Sum, .. } => false,
            _ => self.group.is_none(),
        };
        if may_become_null && !self.nullable {
            return Err(self.blame(Error::invalid(format!(
                "it is NOT NULL, but a {} row could leave it null; make it nullable, \
                 or set 'ignore-delete' = 'true'",
                kind.as_str()
            ))));
        }
        Ok(())
    }

    pub(super) fn cannot_retract(&self) -> Error {
        Error::invalid(format!(
            "{} cannot undo a -U or -D row; set 'fields.{}.ignore-retract' = 'true' to keep the \
             value as it is",
            self.aggregate.as_deref().unwrap_or("its function"),
            self.name
        ))
    }
}

fn contradiction(key: &str, other: &str) -> Error {
    Error::invalid(format!("options '{key}' and '{other}' disagree on what a delete does"))
}
