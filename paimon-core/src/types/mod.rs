//! Data types, their Arrow mapping, single values, binary rows and hashing.

mod arrow_mapping;
pub(crate) mod binary_row;
mod change;
pub(crate) mod clock;
pub(crate) mod columns;
pub(crate) mod convert;
mod data_type;
mod datum;
pub(crate) mod hash;
mod literal;
pub(crate) mod moment;
mod nested_ids;
mod parse;
pub(crate) mod picks;
mod row_kind;
mod schema;
mod text;

pub(crate) use arrow_mapping::nanos_per;
pub use change::{ColumnPosition, SchemaChange};
pub use convert::Fit;
pub(crate) use data_type::MAX_LENGTH;
pub use data_type::{DataType, Field, TypeKind};
pub(crate) use datum::Datum;
pub use literal::Literal;
pub(crate) use nested_ids::nested_ids;
pub use row_kind::RowKind;
pub use schema::Schema;
pub(crate) use text::java_text;
