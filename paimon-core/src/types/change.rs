//! What `ALTER TABLE` can ask for.

use super::{DataType, Field};

/// One change to a table's definition.
///
/// A path is a column's name and then the names of fields inside it, with `element` for the
/// elements of an array and `value` for the values of a map. No change rewrites a file.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum SchemaChange {
    /// Sets a table option.
    SetOption {
        /// The option.
        key: String,
        /// Its new value.
        value: String,
    },
    /// Gives an option its default again.
    RemoveOption {
        /// The option.
        key: String,
    },
    /// Sets or removes the value that replaces nulls in rows written from now on.
    SetDefault {
        /// The column.
        column: String,
        /// The value as text.
        value: Option<String>,
    },
    /// Sets or removes a comment.
    SetComment {
        /// The column or field; empty for the table.
        path: Vec<String>,
        /// The comment.
        comment: Option<String>,
    },
    /// Adds a nullable column or field, which is null in the rows that are there.
    AddColumn {
        /// The `ROW` that gains the field; empty for a column.
        parent: Vec<String>,
        /// The new field. Its ids are assigned here.
        field: Field,
        /// By default it comes last.
        position: Option<ColumnPosition>,
    },
    /// Drops a column or field. One that is added under the same name later starts empty.
    DropColumn {
        /// The column or field.
        path: Vec<String>,
    },
    /// Renames a column or field, and the options that name it.
    RenameColumn {
        /// The column or field.
        path: Vec<String>,
        /// Its new name.
        name: String,
    },
    /// Moves a column.
    MoveColumn {
        /// The column.
        column: String,
        /// Its new place.
        position: ColumnPosition,
    },
    /// Changes a type. The fields of a `ROW` match by name, so it may gain some, and lose
    /// those that hold no values. It is refused if a stored value would read as another.
    SetType {
        /// What has the type.
        path: Vec<String>,
        /// The new type. A column of the primary key stays `NOT NULL`.
        data_type: DataType,
        /// Whether to pass over the outermost nullability of `data_type`.
        keep_nullability: bool,
    },
    /// Allows or forbids nulls.
    SetNullable {
        /// What has the type.
        path: Vec<String>,
        /// Whether it may hold nulls.
        nullable: bool,
    },
}

/// Where a column or field goes among its neighbours.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnPosition {
    /// In front of all others.
    First,
    /// Straight after the one with this name.
    After(String),
}
