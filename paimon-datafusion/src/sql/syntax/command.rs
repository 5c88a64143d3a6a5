//! What each statement asks for.

use datafusion::sql::sqlparser::ast::{Expr, Query, TableFactor};
use paimon_core::{Schema, SchemaChange};

use crate::sql::Options;

/// The parts of a dotted name, as typed.
pub(crate) type Name = Vec<String>;

/// Columns with the constants that a `PARTITION` clause gives them.
pub(crate) type PartitionSpec = Vec<(String, Expr)>;

pub(crate) enum Command {
    Query(Box<Query>),
    Insert(Insert),
    Explain { analyze: bool, verbose: bool, command: Box<Command> },
    Mutate(Box<Mutation>),
    Call { procedure: Name, arguments: Vec<(Option<String>, Expr)> },
    CreateTable(Box<CreateTable>),
    Define(Definition),
    Show(Show),
    Set { key: String, value: String },
}

pub(crate) struct Insert {
    pub(crate) table: Name,
    pub(crate) options: Options,
    pub(crate) overwrite: bool,
    pub(crate) partition: PartitionSpec,
    /// The columns that a `PARTITION` clause names without a value.
    pub(crate) dynamic_partition: Vec<String>,
    pub(crate) columns: Option<Vec<String>>,
    pub(crate) source: Box<Query>,
}

/// `UPDATE`, or `DELETE` if there are no assignments.
pub(crate) struct Mutation {
    pub(crate) table: Name,
    pub(crate) options: Options,
    /// The table with its hint and alias, to read the old rows from.
    pub(crate) relation: TableFactor,
    pub(crate) assignments: Vec<(String, Expr)>,
    pub(crate) condition: Option<Expr>,
}

#[derive(Default)]
pub(crate) struct CreateTable {
    pub(crate) name: Name,
    pub(crate) if_not_exists: bool,
    pub(crate) schema: Schema,
    pub(crate) like: Option<Like>,
    pub(crate) query: Option<Box<Query>>,
}

/// A `LIKE` clause and what it copies besides the columns.
pub(crate) struct Like {
    pub(crate) table: Name,
    pub(crate) options: bool,
    pub(crate) partitions: bool,
    pub(crate) constraints: bool,
}

/// A statement that changes names or metadata and returns nothing.
pub(crate) enum Definition {
    CreateCatalog { name: String, if_not_exists: bool, options: Options },
    DropCatalog { name: String, if_exists: bool },
    UseCatalog(String),
    CreateDatabase { name: Name, if_not_exists: bool },
    DropDatabase { name: Name, if_exists: bool, cascade: bool },
    UseDatabase(Name),
    DropTable { name: Name, if_exists: bool },
    AlterTable { name: Name, if_exists: bool, change: Alteration },
    Truncate(Name),
}

pub(crate) enum Alteration {
    Schema(Vec<SchemaChange>),
    Rename(Name),
    DropPartitions { partitions: Vec<PartitionSpec>, if_exists: bool },
}

pub(crate) enum Show {
    Catalogs,
    CurrentCatalog,
    Databases,
    CurrentDatabase,
    Tables(Option<Name>),
    Partitions(Name),
    CreateTable(Name),
    Columns(Name),
}
