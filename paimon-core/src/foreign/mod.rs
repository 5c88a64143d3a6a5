//! Files that other programs wrote. A value in them is read as it is, or refused.
//!
//! Format tables and the readers of files to import share these parts.

mod column;
mod columnar;
mod csv;
mod fault;
mod json;
mod nested;
mod selection;
mod value;

pub use column::Column;
pub use columnar::ColumnarFile;
pub use csv::CsvRows;
pub use fault::RowFault;
pub use json::{JsonLines, Members, Text, json_elements, json_fault};
pub use nested::JsonDialect;
pub(crate) use nested::by_field;
pub(crate) use selection::selected;
pub use value::{Misfit, Value, quoted};

use crate::error::{Error, Result};
pub use crate::types::moment::{DatePattern, Moment, TimeOfDay};

/// What stands for null in the name of a folder that Hive, Spark, DuckDB or PyArrow made.
pub const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The name or the value in a folder such as `city=Z%C3%BCrich`, without its escapes.
pub fn unescaped(text: &str) -> Result<String> {
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8();
    decoded
        .map(Into::into)
        .map_err(|_| Error::invalid(format!("the escapes in '{text}' are not UTF-8")))
}

/// The position of a name, or else of the only one that differs from it just in case.
pub(crate) fn position_of<'a>(
    name: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Option<usize> {
    names.clone().position(|known| known == name).or_else(|| {
        let mut alike = names.enumerate().filter(|(_, known)| known.eq_ignore_ascii_case(name));
        alike.next().filter(|_| alike.next().is_none()).map(|(position, _)| position)
    })
}
