//! Which types the columns of a text file get.

use datafusion::sql::sqlparser::ast::{Expr, Query, SelectItem};
use paimon_core::{Field, Schema};
use paimon_files::Role;

/// By default each column's type is guessed.
#[derive(Debug, Clone, Default)]
pub(crate) struct Typing {
    /// The columns that are to be a new table's keys.
    keys: Vec<String>,
    /// Whether the columns are copied into a table. Those without a known field are then text.
    is_copied: bool,
    /// The table's fields that the file's columns are copied into, each under its column's name or,
    /// with `is_positional`, in its place.
    filled: Vec<Field>,
    is_positional: bool,
}

impl Typing {
    /// For the query of `CREATE TABLE AS`.
    pub(crate) fn of_new_table(schema: &Schema) -> Self {
        let of_options =
            ["primary-key", "partition"].iter().filter_map(|key| schema.options.get(*key));
        let of_options =
            of_options.flat_map(|names| names.split(',').map(|name| name.trim().to_owned()));
        let keys = schema.primary_keys.iter().chain(&schema.partition_keys).cloned();
        Self { keys: keys.chain(of_options).collect(), ..Self::default() }
    }

    /// For a query that only selects columns of one table, which go into `targets` as they are.
    pub(crate) fn of_copy(query: &Query, targets: &[Field], by_name: bool) -> Self {
        let items = query.body.as_select().map_or(&[][..], |select| &select.projection);
        let named = |(item, field): (&SelectItem, &Field)| match item {
            SelectItem::UnnamedExpr(Expr::Identifier(column)) => {
                Some(Field::new(&column.value, field.data_type.clone()))
            }
            _ => None,
        };
        let is_positional =
            !by_name && matches!(items, [all @ SelectItem::Wildcard(_)] if all.to_string() == "*");
        let filled = match by_name || is_positional {
            true => targets.to_vec(),
            false => items.iter().zip(targets).map_while(named).collect(),
        };
        Self { keys: Vec::new(), is_copied: true, filled, is_positional }
    }

    pub(super) fn role(&self, name: &str) -> Role {
        if self.is_copied {
            Role::Text
        } else if self.keys.iter().any(|key| key == name) {
            Role::Key
        } else {
            Role::Value
        }
    }

    /// Gives the columns that are copied the types of their targets.
    pub(super) fn apply(&self, columns: &mut Schema) {
        // Such a file does not go into the table, and should be refused for that.
        let is_misplaced = |(column, field): (&Field, &Field)| {
            !column.name.eq_ignore_ascii_case(&field.name)
                && self.filled.iter().any(|other| other.name.eq_ignore_ascii_case(&column.name))
        };
        if self.is_positional && columns.fields.iter().zip(&self.filled).any(is_misplaced) {
            return;
        }
        for (index, column) in columns.fields.iter_mut().enumerate() {
            let target = match self.is_positional {
                true => self.filled.get(index),
                false => self.filled.iter().find(|field| field.name == column.name),
            };
            if let Some(target) = target {
                column.data_type.kind = target.data_type.kind.clone();
            }
        }
    }
}
