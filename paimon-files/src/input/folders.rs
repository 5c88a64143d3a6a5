//! The columns that Hive-style folders stand for.

use std::path::Path;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use chrono::NaiveDate;
use paimon_core::foreign::{Column, HIVE_NULL, Value, unescaped};
use paimon_core::{Field, Result, TypeKind};

use crate::{invalid, value_of_text};

const NULLS: [&str; 2] = [HIVE_NULL, "__DEFAULT_PARTITION__"];

/// A folder such as `dt=2026-01-01`, whose value every row below it has.
#[derive(Debug)]
pub struct FolderColumn {
    /// The part before `=`.
    pub name: String,
    value: Option<String>,
}

impl FolderColumn {
    /// Those in a file's path, less the columns that it has itself. Of two, the inner one counts.
    pub(super) fn all(file: &Path, own: &[String]) -> Result<Vec<Self>> {
        let mut all = Vec::<Self>::new();
        for folder in file.parent().into_iter().flatten().filter_map(|name| name.to_str()) {
            let Some((name, value)) = folder.split_once('=') else { continue };
            let name = unescaped(name)?;
            if !name.is_empty() && !own.iter().any(|own| own.eq_ignore_ascii_case(&name)) {
                let value =
                    Some(unescaped(value)?).filter(|value| !NULLS.contains(&value.as_str()));
                all.retain(|outer| outer.name != name);
                all.push(Self { name, value });
            }
        }
        Ok(all)
    }

    /// Text, unless it is just how an integer or a date is printed. `None` for null.
    pub fn kind(&self) -> Option<TypeKind> {
        fn is_printed<T: std::str::FromStr + ToString>(text: &str) -> bool {
            text.parse().is_ok_and(|value: T| value.to_string() == text)
        }
        Some(match self.value.as_deref()? {
            text if is_printed::<i64>(text) => TypeKind::BigInt,
            text if is_printed::<NaiveDate>(text) => TypeKind::Date,
            _ => TypeKind::STRING,
        })
    }

    /// The value, as often as there are `rows`.
    pub fn array(&self, field: &Field, rows: usize) -> Result<ArrayRef> {
        let parse = |text: &'_ str| value_of_text(text.to_owned().into(), &field.data_type.kind);
        let value = self.value.as_deref().map_or(Ok(Value::Null), parse);
        let value = value.and_then(|value| value.checked(&field.data_type));
        let mut column = Column::new(&field.data_type);
        column.push(&value.map_err(|misfit| invalid(format!("folder `{}`: {misfit}", self.name)))?);
        Ok(take(&column.finish()?, &UInt32Array::from(vec![0; rows]), None)?)
    }
}
