//! All that the C++ sees of this crate. xtask generates the C++ half from this file.

mod failure;
mod interchange;

pub(crate) use failure::{Answer, awaited, guarded};
pub(crate) use interchange::{Columns, Rows};
use interchange::{import_columns, import_rows};

use crate::change::Change;
use crate::copy::{copy_parameter, copy_parameters};
use crate::functions::signatures;
use crate::lake::Lake;
use crate::scan::{Reader, Run};
use crate::secrets::masked;
use crate::session::{Catalogs, Session, new_catalogs};
use crate::source::Source;
use crate::transaction::Transaction;
use crate::vectors::Batch;

#[allow(unreachable_pub, clippy::missing_safety_doc, reason = "the macro decides")]
#[cxx::bridge(namespace = "paimon")]
pub(crate) mod ffi {
    #[derive(Debug, Clone)]
    struct Pair {
        key: String,
        value: String,
    }

    #[derive(Debug)]
    enum ConstantKind {
        Null,
        Boolean,
        Integer,
        Float,
        Decimal,
        Text,
        Bytes,
        Date,
        Time,
        Timestamp,
    }

    /// Whatever counts in whole steps is a 128-bit number. Times count nanoseconds.
    #[derive(Debug, Clone)]
    struct Constant {
        kind: ConstantKind,
        high: i64,
        low: u64,
        scale: u8,
        real: f64,
        bytes: Vec<u8>,
    }

    /// What a parameter takes.
    #[derive(Debug)]
    enum Kind {
        Text,
        /// Text in which a leading `~` is the home folder.
        Path,
        Integer,
        Flag,
        /// A list of names, or one text with commas between them.
        Names,
        /// A map or a struct.
        Options,
        /// Any constant. A date or a timestamp is read in the connection's zone, and arrives in UTC.
        Constant,
        /// As `Constant`, and text is a timestamp.
        Moment,
    }

    struct Parameter {
        name: String,
        kind: Kind,
    }

    struct Signature {
        name: String,
        description: String,
        required: Vec<Parameter>,
        /// These too go by position or by name.
        optional: Vec<Parameter>,
        named_only: Vec<Parameter>,
        /// Whether it takes any further arguments.
        is_variadic: bool,
    }

    /// Its kind says which of the values it has.
    #[derive(Clone)]
    struct Argument {
        name: String,
        constant: Constant,
        names: Vec<String>,
        options: Vec<Pair>,
    }

    /// A null is the same as no argument.
    #[derive(Clone, Default)]
    struct Arguments {
        declared: Vec<Argument>,
        /// What is given beyond the declared parameters, with names where it has them.
        rest: Vec<Argument>,
    }

    #[derive(Clone)]
    struct Secret {
        name: String,
        scope: Vec<String>,
        /// Those of DuckDB's type `s3`.
        fields: Vec<Pair>,
        storage: Vec<Pair>,
        catalog: Vec<Pair>,
    }

    /// An attached catalog.
    #[derive(Clone, Default)]
    struct Attachment {
        name: String,
        options: Vec<Pair>,
        /// The name of the secret to use in the place of the one with the nearest scope.
        secret: String,
    }

    /// What DuckDB knows that bears on finding a table.
    #[derive(Clone, Default)]
    struct Host {
        storage: Vec<Pair>,
        catalog: Vec<Pair>,
        secrets: Vec<Secret>,
        is_confined: bool,
        allowed_directories: Vec<String>,
        attached: Vec<Attachment>,
        /// The catalog of `USE`, if it is Paimon's.
        used: String,
        /// The catalog that `paimon_attach` attached last.
        fallback: String,
    }

    #[derive(Debug)]
    enum Operator {
        /// Anything that is not listed, such as a parameter that has no value yet.
        Opaque,
        Column,
        Constant,
        /// One that changes no value, though it may fail.
        Widen,
        And,
        Or,
        Not,
        Equal,
        NotEqual,
        Less,
        LessOrEqual,
        Greater,
        GreaterOrEqual,
        IsNull,
        NotDistinctFrom,
        In,
        Prefix,
    }

    struct Expression {
        op: Operator,
        /// A position in the table.
        column: usize,
        constant: Constant,
        operands: Vec<Expression>,
    }

    struct Narrowed {
        source: Box<Source>,
        /// Whether it gives exactly the rows that pass.
        is_exact: bool,
    }

    struct Estimate {
        rows: u64,
        is_exact: bool,
    }

    /// Null ends are unknown.
    struct Range {
        min: Constant,
        max: Constant,
        has_nulls: bool,
        distinct: u64,
    }

    #[derive(Default)]
    struct ScanOptions {
        /// Positions in the table. The one after its last column is a row's address.
        columns: Vec<usize>,
        threads: usize,
        /// How many rows the query needs; 0 for all.
        limit: usize,
        /// Whether they are the first in an order.
        is_sorted: bool,
        sort_column: usize,
        descending: bool,
        nulls_first: bool,
    }

    #[derive(Debug)]
    enum Layout {
        /// As DuckDB's flat vector.
        Flat,
        /// 32-bit numbers of entries. A null has the number after the last.
        Dictionary,
        Arrow,
    }

    /// A column of a batch, whose memory it points into.
    struct Vector {
        layout: Layout,
        data: usize,
        /// The bytes of a row.
        width: usize,
        /// A bit for each row, or 0 if none is null.
        validity: usize,
        entries: usize,
        /// Whether the reader's last dictionary for this column was another.
        has_new_entries: bool,
    }

    #[derive(Clone)]
    struct Column {
        name: String,
        not_null: bool,
        default_value: Constant,
        comment: String,
    }

    /// A table, less its columns' types.
    #[derive(Clone, Default)]
    struct Definition {
        name: String,
        columns: Vec<Column>,
        primary_key: Vec<String>,
        partition_by: Vec<String>,
        options: Vec<Pair>,
        comment: String,
    }

    struct Entry {
        name: String,
        source: Box<Source>,
    }

    #[derive(Debug)]
    enum IfExists {
        Refuse,
        Keep,
        Replace,
    }

    #[derive(Debug)]
    enum AlterationKind {
        AddColumn,
        DropColumn,
        RenameColumn,
        SetType,
        SetNotNull,
        DropNotNull,
        SetDefault,
        SetComment,
        SetOptions,
        ResetOptions,
    }

    struct Alteration {
        kind: AlterationKind,
        /// For a new column, the path of its parent.
        path: Vec<String>,
        /// A new name, default or comment.
        text: Constant,
        options: Vec<Pair>,
        /// `IF EXISTS` or `IF NOT EXISTS`.
        is_lenient: bool,
    }

    struct Assignment {
        columns: Vec<String>,
    }

    /// What is to become of an old row that a join gives more than once.
    #[derive(Debug)]
    enum Repeats {
        Impossible,
        Skipped,
        Refused,
    }

    struct EditPlan {
        updates: Vec<Assignment>,
        deletes: bool,
        repeats: Repeats,
        /// Whether it reads its table in another way too.
        reads_table_again: bool,
        /// Whether each key's outcome depends on that key's row alone, and is always the same.
        is_by_key: bool,
        /// Whether it is a `MERGE` that writes the same row whether or not the key is there.
        is_upsert: bool,
    }

    struct Outcome {
        /// A rival changed what was read, so the statement must run again.
        is_again: bool,
        rows: u64,
    }

    #[namespace = ""]
    unsafe extern "C++" {
        include!("duckdb/common/arrow/arrow.hpp");

        type ArrowArray;
        type ArrowSchema;
    }

    extern "Rust" {
        type Columns;
        type Rows;

        unsafe fn import_columns(schema: *const ArrowSchema) -> Result<Box<Columns>>;
        unsafe fn import_rows(
            array: *mut ArrowArray,
            schema: *const ArrowSchema,
        ) -> Result<Box<Rows>>;
        fn signatures() -> Vec<Signature>;
        fn copy_parameters() -> Vec<Parameter>;
        fn copy_parameter(name: &str) -> Result<Parameter>;
        fn masked(options: &[Pair]) -> Result<Vec<Pair>>;
    }

    extern "Rust" {
        type Catalogs;

        fn new_catalogs() -> Box<Catalogs>;
        fn forget(&self);
        fn begin(&self, is_explicit: bool) -> Box<Transaction>;
    }

    extern "Rust" {
        type Transaction;

        fn session(&self, host: Host) -> Box<Session>;
        fn commit(&self) -> Result<()>;
        fn roll_back(&self) -> Result<()>;
    }

    extern "Rust" {
        type Session;

        fn attach(
            &self,
            warehouse: &str,
            arguments: &Arguments,
            must_exist: bool,
        ) -> Result<Attachment>;
        fn lake(&self, attachment: &Attachment) -> Result<Box<Lake>>;
        fn claim(&self, database: &str, table: &str) -> Result<String>;
        fn call(&self, function: &str, arguments: &Arguments) -> Result<Box<Source>>;
        fn copy(
            &self,
            target: &str,
            columns: &Columns,
            arguments: &Arguments,
        ) -> Result<Box<Change>>;
    }

    extern "Rust" {
        type Lake;

        fn databases(&self) -> Result<Vec<String>>;
        fn find_database(&self, name: &str) -> Result<String>;
        fn table_names(&self, database: &str) -> Result<Vec<String>>;
        fn tables(&self, database: &str) -> Result<Vec<Entry>>;
        fn find_table(&self, database: &str, name: &str, version: &Arguments)
        -> Result<Vec<Entry>>;
        fn create_database(&self, name: &str, if_exists: IfExists) -> Result<()>;
        fn drop_database(&self, name: &str, cascade: bool) -> Result<()>;
        fn create(
            &self,
            database: &str,
            definition: &Definition,
            types: &Columns,
            if_exists: IfExists,
        ) -> Result<Box<Change>>;
        fn alter(
            &self,
            database: &str,
            table: &str,
            alteration: &Alteration,
            types: &Columns,
        ) -> Result<()>;
        fn rename(&self, database: &str, table: &str, name: &str) -> Result<()>;
        fn drop_table(&self, database: &str, table: &str) -> Result<()>;
    }

    extern "Rust" {
        type Source;

        unsafe fn export_columns(&self, out: *mut ArrowSchema) -> Result<()>;
        fn definition(&self) -> Result<Definition>;
        fn changed_catalog(&self) -> &str;
        fn shown_filter(&self) -> String;
        fn replaces_rows(&self) -> bool;
        fn is_same_table(&self, other: &Source) -> bool;
        fn is_same_read(&self, other: &Source) -> bool;
        fn copy(&self) -> Box<Source>;
        fn narrowed(&self, filter: &Expression) -> Result<Narrowed>;
        fn estimate(&self) -> Result<Estimate>;
        fn range(&self, column: usize) -> Result<Range>;
        fn start(&self, options: &ScanOptions) -> Result<Box<Run>>;
        fn insert(&self) -> Result<Box<Change>>;
        fn edit(&self, plan: &EditPlan) -> Result<Box<Change>>;
    }

    extern "Rust" {
        type Run;

        fn split_count(&self) -> usize;
        fn progress(&self) -> f64;
        fn reader(&self) -> Box<Reader>;
    }

    extern "Rust" {
        type Reader;

        fn next_batch(&mut self) -> Result<Box<Batch>>;
        fn split(&self) -> usize;
        fn take_summary(&mut self) -> String;
    }

    extern "Rust" {
        type Batch;

        fn rows(&self) -> usize;
        fn vectors(&self) -> &[Vector];
        fn entry(&self, column: usize, number: usize) -> &str;
        unsafe fn export_column(&self, column: usize, out: *mut ArrowArray) -> Result<()>;
    }

    extern "Rust" {
        type Change;

        fn catalog(&self) -> &str;
        fn needed_columns(&self) -> Vec<String>;
        fn is_blind(&self) -> bool;
        fn takes_keys(&self, column: usize) -> bool;
        fn note_keys(&self, keys: &[i64]);
        fn begin(&self) -> Result<usize>;
        fn set_buffer_size(&self, bytes: usize);
        fn scan_target(&self, source: &Source, options: &ScanOptions) -> Result<Box<Run>>;
        fn insert(&self, rows: &Rows, place: u64) -> Result<()>;
        fn advance(&self, place: u64) -> Result<bool>;
        fn must_wait(&self, place: u64) -> bool;
        fn update(&self, rows: &Rows, values: usize) -> Result<()>;
        fn remove(&self, rows: &Rows) -> Result<Vec<u32>>;
        fn finish(&self) -> Result<Outcome>;
        fn abandon(&self) -> Result<()>;
        fn create_empty(&self) -> Result<()>;
    }
}
