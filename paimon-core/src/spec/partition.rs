//! The folder names of partitions. Manifests do not store them, so they must be Java's exactly.

use std::fmt::Write;

use crate::error::{Error, Result};
use crate::types::{Datum, Field, java_text};

/// How a table spells its partitions.
#[derive(Debug, Clone)]
pub(crate) struct PartitionNaming {
    pub fields: Vec<Field>,
    /// Stands for null and blank values.
    pub default_name: String,
    /// Dates and times appear as Java prints its internal values.
    pub is_legacy: bool,
}

impl PartitionNaming {
    /// Such as `dt=20250301/hh=8`; empty for an unpartitioned table.
    pub(crate) fn path(&self, values: &[Datum]) -> Result<String> {
        let folders = self.fields.iter().zip(values).map(|(field, value)| {
            Ok(format!("{}={}", escape(&field.name), escape(&self.text(value, field)?)))
        });
        Ok(folders.collect::<Result<Vec<_>>>()?.join("/"))
    }

    /// One value before it is escaped.
    pub(crate) fn text(&self, value: &Datum, field: &Field) -> Result<String> {
        if self.is_legacy && field.kind().is_binary() {
            return Err(Error::unsupported(format!(
                "the binary partition column `{}` needs 'partition.legacy-name' = 'false'",
                field.name
            )));
        }
        let text = java_text(value, field.kind(), self.is_legacy)
            .map_err(|error| error.within(format_args!("partition column `{}`", field.name)))?;
        Ok(text
            .filter(|t| !t.chars().all(is_java_space))
            .unwrap_or_else(|| self.default_name.clone()))
    }
}

/// `Character.isWhitespace`, which leaves out the no-break spaces and adds four separators.
fn is_java_space(c: char) -> bool {
    matches!(c, '\u{1c}'..='\u{1f}')
        || c.is_whitespace() && !matches!(c, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}')
}

fn escape(text: &str) -> String {
    text.chars().fold(String::new(), |mut escaped, c| {
        if c.is_ascii_control() || "\"#%'*/:=?\\{}[]^".contains(c) {
            let _ = write!(escaped, "%{:02X}", c as u32);
        } else {
            escaped.push(c);
        }
        escaped
    })
}
