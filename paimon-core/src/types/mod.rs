//! Data types, their Arrow mapping, single values, binary rows and hashing.

mod arrow_mapping;
mod data_type;
mod datum;
mod parse;
mod row_kind;
mod schema;

pub(crate) use data_type::MAX_LENGTH;
pub use data_type::{DataType, Field, TypeKind};
pub(crate) use datum::Datum;
pub(crate) use parse::MAX_NESTING;
pub use row_kind::RowKind;
pub use schema::Schema;
