//! Data types, their Arrow mapping, single values, binary rows and hashing.

mod arrow_mapping;
mod data_type;
mod datum;
mod parse;
mod row_kind;
mod schema;

pub use data_type::{DataType, Field, TypeKind};
pub(crate) use datum::Datum;
pub use row_kind::RowKind;
pub use schema::Schema;
