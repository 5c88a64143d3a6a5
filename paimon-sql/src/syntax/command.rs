//! What each statement asks for.

use datafusion::sql::sqlparser::ast::{Expr, Query, TableFactor};
use datafusion::sql::sqlparser::tokenizer::{Location, TokenWithSpan};
use paimon_core::{ColumnPosition, DataType, Schema, SchemaChange};

use crate::Options;
use crate::computed::{Column, Watermark};

/// The parts of a dotted name, as typed.
pub(crate) type Name = Vec<String>;

/// Columns with the constants that a `PARTITION` clause gives them.
pub(crate) type PartitionSpec = Vec<(String, Expr)>;

pub(crate) enum Command {
    Query(Box<Query>),
    Insert(Insert),
    /// A statement set.
    InsertAll(Vec<Insert>),
    Export(Export),
    Load(Box<Load>),
    Unload(Box<Unload>),
    CreateFunction(Box<CreateFunction>),
    /// `ANALYZE TABLE` of some partitions.
    Measure {
        name: Name,
        partition: PartitionSpec,
        counts_rows: bool,
    },
    Explain {
        analyze: bool,
        verbose: bool,
        command: Box<Command>,
    },
    Mutate(Box<Mutation>),
    Call {
        procedure: Name,
        arguments: Vec<(Option<String>, Expr)>,
    },
    CreateTable(Box<CreateTable>),
    CreateView(Box<CreateView>),
    CreateMaterialized(Box<CreateMaterialized>),
    /// Of a materialized table.
    Refresh(Name, PartitionSpec),
    /// Gives a materialized table another query.
    ChangeQuery(Name, QueryText),
    Define(Definition),
    Show(Show, Option<NamePattern>),
    /// With no value, `RESET`.
    Set {
        key: String,
        value: Option<String>,
    },
    ResetAll,
}

impl Command {
    /// The name of the statement, if streaming mode does not have it.
    pub(crate) fn batch_only(&self) -> Option<&'static str> {
        match self {
            Self::Insert(insert) if insert.overwrite => Some("INSERT OVERWRITE"),
            Self::InsertAll(all) if all.iter().any(|it| it.overwrite) => Some("INSERT OVERWRITE"),
            Self::Export(_) | Self::Load(_) | Self::Unload(_) => Some("COPY"),
            Self::Explain { analyze: true, .. } => Some("EXPLAIN ANALYZE"),
            Self::Mutate(mutation) => Some(match (&mutation.source, mutation.clauses.first()) {
                (None, Some(Clause { action: Action::Delete, .. })) => "DELETE",
                (None, _) => "UPDATE",
                (Some(_), _) => "MERGE",
            }),
            _ => None,
        }
    }
}

/// `[NOT] LIKE 'text'`
pub(crate) struct NamePattern {
    pub(crate) text: String,
    pub(crate) negated: bool,
}

pub(crate) struct Insert {
    pub(crate) table: Name,
    pub(crate) options: Options,
    pub(crate) overwrite: bool,
    pub(crate) partition: PartitionSpec,
    /// The columns that a `PARTITION` clause names without a value.
    pub(crate) dynamic_partition: Vec<String>,
    pub(crate) columns: Option<Vec<String>>,
    pub(crate) by_name: bool,
    pub(crate) source: Box<Query>,
}

pub(crate) struct Export {
    pub(crate) query: Box<Query>,
    pub(crate) location: String,
    pub(crate) format: Option<paimon_files::Format>,
    pub(crate) delimiter: Option<char>,
}

/// The `FILE_FORMAT` of `COPY INTO`.
#[derive(Default)]
pub(crate) struct FileFormat {
    /// Those of a format table over such files.
    pub(crate) options: Options,
    pub(crate) is_multi_line: bool,
    /// Texts that are read as null.
    pub(crate) nulls: Vec<String>,
}

/// `COPY INTO table`
pub(crate) struct Load {
    pub(crate) table: Name,
    pub(crate) columns: Option<Vec<String>>,
    pub(crate) location: String,
    pub(crate) format: FileFormat,
    pub(crate) pattern: Option<String>,
    pub(crate) is_forced: bool,
}

/// `COPY INTO 'folder'`
pub(crate) struct Unload {
    pub(crate) location: String,
    pub(crate) query: Box<Query>,
    pub(crate) format: FileFormat,
    pub(crate) overwrites: bool,
}

pub(crate) struct CreateFunction {
    pub(crate) name: Name,
    pub(crate) is_temporary: bool,
    pub(crate) replaces: bool,
    pub(crate) if_not_exists: bool,
    pub(crate) function: SqlFunction,
    /// All that follows the name.
    pub(crate) tokens: Vec<TokenWithSpan>,
}

#[derive(Clone)]
pub(crate) struct SqlFunction {
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) result: Option<DataType>,
    pub(crate) body: Expr,
}

#[derive(Clone)]
pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) data_type: DataType,
    pub(crate) default: Option<Expr>,
}

/// `MERGE`. `UPDATE` and `DELETE` have no source, and one clause.
pub(crate) struct Mutation {
    pub(crate) table: Name,
    pub(crate) alias: Option<String>,
    pub(crate) options: Options,
    pub(crate) source: Option<MergeSource>,
    pub(crate) clauses: Vec<Clause>,
}

pub(crate) struct MergeSource {
    pub(crate) relation: TableFactor,
    pub(crate) on: Expr,
}

#[derive(Clone)]
pub(crate) struct Clause {
    pub(crate) when: When,
    pub(crate) condition: Option<Expr>,
    pub(crate) action: Action,
    pub(crate) start: Location,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum When {
    Matched,
    NotMatched,
    NotMatchedBySource,
}

/// Where there are no values, the statement has `*`.
#[derive(Clone)]
pub(crate) enum Action {
    /// Each value goes to a column, or to a field inside one.
    Update(Option<Vec<(Name, Expr)>>),
    Delete,
    Insert {
        columns: Option<Vec<String>>,
        values: Option<Vec<Expr>>,
    },
}

#[derive(Default)]
pub(crate) struct CreateTable {
    pub(crate) name: Name,
    pub(crate) if_not_exists: bool,
    pub(crate) is_temporary: bool,
    pub(crate) replaces: bool,
    /// `REPLACE TABLE`, without `CREATE OR`.
    pub(crate) must_exist: bool,
    pub(crate) schema: Schema,
    pub(crate) like: Option<Like>,
    pub(crate) query: Option<Box<Query>>,
}

/// A query that is to be stored.
pub(crate) struct QueryText {
    pub(crate) query: Box<Query>,
    /// As typed, with its hints and comments.
    pub(crate) tokens: Vec<TokenWithSpan>,
}

pub(crate) struct CreateView {
    pub(crate) name: Name,
    pub(crate) is_temporary: bool,
    pub(crate) replaces: bool,
    pub(crate) if_not_exists: bool,
    pub(crate) columns: Option<Vec<String>>,
    pub(crate) comment: Option<String>,
    pub(crate) query: QueryText,
}

pub(crate) struct CreateMaterialized {
    /// With no columns or query.
    pub(crate) table: CreateTable,
    pub(crate) freshness: (u64, String),
    pub(crate) refresh_mode: Option<String>,
    pub(crate) query: QueryText,
}

/// A `LIKE` clause and what it copies besides the columns.
pub(crate) struct Like {
    pub(crate) table: Name,
    pub(crate) options: bool,
    pub(crate) partitions: bool,
    pub(crate) constraints: bool,
    pub(crate) computed: bool,
    pub(crate) watermark: bool,
}

/// A statement that changes names or metadata and returns nothing.
pub(crate) enum Definition {
    CreateCatalog { name: String, if_not_exists: bool, options: Options },
    DropCatalog { name: String, if_exists: bool },
    UseCatalog(String),
    CreateDatabase { name: Name, if_not_exists: bool },
    AlterDatabase { name: Name, properties: std::collections::BTreeMap<String, Option<String>> },
    DropDatabase { name: Name, if_exists: bool, cascade: bool },
    UseDatabase(Name),
    DropTable { name: Name, if_exists: bool },
    DropTemporaryTable { name: Name, if_exists: bool },
    AlterTable { name: Name, if_exists: bool, change: Alteration },
    DropView { name: Name, is_temporary: bool, if_exists: bool },
    DropMaterialized { name: Name, if_exists: bool },
    DropFunction { name: Name, is_temporary: bool, if_exists: bool },
    RefreshTable(Name),
    RepairTable(Name),
    SetRefreshing { name: Name, is_on: bool },
    Truncate { name: Name, partition: PartitionSpec },
}

pub(crate) enum Alteration {
    Schema(Vec<SchemaChange>),
    Columns(Vec<ColumnChange>),
    Tag(TagChange),
    Rename(Name),
    AddPartitions { partitions: Vec<PartitionSpec>, if_not_exists: bool },
    DropPartitions { partitions: Vec<PartitionSpec>, if_exists: bool },
}

#[derive(Clone)]
pub(crate) enum ColumnChange {
    /// As if all columns were stored.
    Stored(SchemaChange),
    Computed {
        column: Column,
        position: Option<ColumnPosition>,
        is_new: bool,
    },
    Watermark {
        new: Watermark,
        replaces: bool,
    },
}

pub(crate) enum TagChange {
    Put {
        name: String,
        creates: bool,
        replaces: bool,
        if_not_exists: bool,
        snapshot: Option<i64>,
        retained: Option<String>,
    },
    Rename {
        from: String,
        to: String,
    },
    Delete(String),
}

pub(crate) enum Show {
    Catalogs,
    CurrentCatalog,
    Databases,
    CurrentDatabase,
    Tables(Option<Name>),
    Views(Option<Name>),
    Functions {
        of_system: bool,
        of_users: bool,
    },
    Function(Name),
    Procedures,
    CreateView(Name),
    Partitions(Name, PartitionSpec),
    Options(Name),
    Tags(Name),
    CreateTable(Name),
    Columns(Name),
    /// `DESCRIBE EXTENDED`
    Details(Name),
    /// `SHOW TABLE EXTENDED`, in a database.
    TableDetails(Name, PartitionSpec),
}
