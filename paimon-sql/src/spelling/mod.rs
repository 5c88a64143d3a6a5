//! Rows as text, the same whether they are printed or exported.

mod value;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::error::Result;
pub use value::Column;
use value::Object;

/// One JSON object for each row.
pub fn json_lines(batch: &RecordBatch) -> Result<String> {
    let object = Object::new(batch.schema_ref().fields(), batch.columns())?;
    let mut lines = String::new();
    for row in 0..batch.num_rows() {
        object.json(row, &mut lines)?;
        lines.push('\n');
    }
    Ok(lines)
}

/// The line that names the columns.
pub fn csv_header(schema: &Schema, delimiter: char) -> String {
    let (mut line, width) = (String::new(), schema.fields().len());
    for (index, column) in schema.fields().iter().enumerate() {
        line.extend((index > 0).then_some(delimiter));
        csv_field(column.name(), delimiter, width, &mut line);
    }
    line + "\n"
}

/// A null is an empty field, and an empty string is `""`.
pub fn csv_lines(batch: &RecordBatch, delimiter: char) -> Result<String> {
    let (columns, mut lines, mut text) = (Column::all(batch)?, String::new(), String::new());
    for row in 0..batch.num_rows() {
        for (index, column) in columns.iter().enumerate() {
            lines.extend((index > 0).then_some(delimiter));
            if !column.is_null(row) {
                text.clear();
                column.text(row, &mut text)?;
                csv_field(&text, delimiter, columns.len(), &mut lines);
            }
        }
        lines.push('\n');
    }
    Ok(lines)
}

fn csv_field(text: &str, delimiter: char, width: usize, out: &mut String) {
    // With no commas to go by, a reader would take any of the usual delimiters for this file's.
    let is_doubtful = width == 1 || delimiter != ',';
    let is_special = |byte| {
        matches!(byte, b',' | b'"' | b'\n' | b'\r')
            || is_doubtful && (matches!(byte, b';' | b'\t' | b'|') || char::from(byte) == delimiter)
    };
    if text.trim().is_empty() || text.bytes().any(is_special) {
        out.extend(["\"", &text.replace('"', "\"\""), "\""]);
    } else {
        out.push_str(text);
    }
}
