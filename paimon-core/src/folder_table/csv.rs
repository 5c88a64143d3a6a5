//! CSV files as Java's format tables have them.

use std::collections::BTreeMap;
use std::fmt::Display;

use arrow::array::{Array, StringArray, StringViewBuilder};

use super::TextDialect;
use super::read::BATCH_ROWS;
use super::text::{BATCH_BYTES, Text, TextBatches, from_text, to_text};
use crate::error::{Error, Result};
use crate::foreign::CsvRows;
use crate::types::Field;
use crate::types::columns::Batch;

/// The quote character of text that has none, such as Hive's own.
pub(crate) const NO_QUOTE: u8 = 0;

#[derive(Debug, Clone)]
pub(super) struct Csv {
    delimiter: u8,
    quote: u8,
    escape: u8,
    /// Without one, a null is an empty field, and text is never read as null.
    null: Option<String>,
    dialect: TextDialect,
    has_header: bool,
}

/// The keys by which Java knows these options too.
const OTHER_NAMES: [(&str, &str); 6] = [
    ("field-delimiter", "seq"),
    ("field-delimiter", "delimiter"),
    ("quote-character", "quote"),
    ("escape-character", "escape"),
    ("null-literal", "nullvalue"),
    ("include-header", "header"),
];

impl Csv {
    pub(super) const OPTIONS: [&str; 5] = [
        "csv.field-delimiter",
        "csv.quote-character",
        "csv.escape-character",
        "csv.null-literal",
        "csv.include-header",
    ];

    pub(super) fn new(options: &BTreeMap<String, String>) -> Result<Self> {
        let option = |name: &str| {
            let others = OTHER_NAMES.iter().filter(|(of, _)| *of == name).map(|(_, other)| *other);
            let mut bare = [name].into_iter().chain(others);
            options.get(&format!("csv.{name}")).or_else(|| bare.find_map(|key| options.get(key)))
        };
        let byte = |name: &str, default: u8| match option(name).map(String::as_bytes) {
            None => Ok(default),
            Some([byte]) => Ok(*byte),
            Some(br"\t") => Ok(b'\t'),
            Some(_) => Err(Error::unsupported(format!("'{name}' must be one ASCII character"))),
        };
        let has_header =
            option("include-header").map_or(Ok(false), |text| text.to_lowercase().parse());
        let dialect = TextDialect::of(options);
        let quote = byte("quote-character", b'"')?;
        // Flink doubles a quote, and takes a backslash as it is.
        let escape = if dialect == TextDialect::Flink { quote } else { b'\\' };
        let null = option("null-literal").cloned();
        Ok(Self {
            dialect,
            delimiter: byte("field-delimiter", b',')?,
            quote,
            escape: byte("escape-character", escape)?,
            null: null.or((dialect == TextDialect::Paimon).then(String::new)),
            has_header: has_header
                .map_err(|_| Error::invalid("'csv.include-header' must be true or false"))?,
        })
    }

    /// The `wanted` ones of a file's `fields`.
    pub(super) fn read(&self, text: Text, fields: Vec<Field>, wanted: Vec<usize>) -> TextBatches {
        let mut reader = CsvRows::new(text, self.delimiter, self.quote, Some(self.escape));
        let (csv, mut line, mut awaits_header) = (self.clone(), 0, self.has_header);
        let mut next = move || {
            let mut columns = Vec::from_iter(wanted.iter().map(|_| StringViewBuilder::new()));
            let (start, mut rows) = (reader.offset(), 0);
            while rows < BATCH_ROWS && reader.offset() - start < BATCH_BYTES {
                line += 1;
                let fault = |what: &dyn Display| Error::corrupt(format!("line {line} {what}"));
                if !reader.advance().map_err(|what| fault(&what))? {
                    break;
                }
                let found = reader.fields().len();
                // With one column, an empty line is how Java and Hive write an empty field.
                let is_blank = found == 1 && reader.field(0) == ("", false) && fields.len() > 1;
                if is_blank || std::mem::take(&mut awaits_header) {
                    continue;
                }
                if found != fields.len() {
                    return Err(fault(&format_args!("has {found} fields, not {}", fields.len())));
                }
                for (column, position) in columns.iter_mut().zip(&wanted) {
                    let (cell, is_quoted) = reader.field(*position);
                    if !is_quoted && csv.escapes_everywhere() && cell.contains(csv.escape as char) {
                        return Err(fault(&"has the escape character outside of quotes"));
                    }
                    let is_null = csv.is_null(
                        cell,
                        is_quoted && (found > 1 || !cell.is_empty()),
                        &fields[*position],
                    );
                    column.append_option(Some(cell).filter(|_| !is_null));
                }
                rows += 1;
            }
            let typed = columns.iter_mut().zip(&wanted).map(|(column, position)| {
                let field = &fields[*position];
                from_text(column.finish(), &field.data_type, csv.dialect)
                    .map_err(|e| e.within(format_args!("column `{}`", field.name)))
            });
            Ok((rows > 0).then_some(Batch::new(typed.collect::<Result<_>>()?, rows)))
        };
        Box::new(std::iter::from_fn(move || next().transpose()))
    }

    /// Quotes make the null literal text, except to Flink. The `""` that is all of a row does not
    /// count, since it is there to keep the line from being empty.
    fn is_null(&self, cell: &str, is_quoted: bool, field: &Field) -> bool {
        let is_literal = self.null.as_deref() == Some(cell);
        match field.kind().is_text() || field.kind().is_binary() {
            true if self.dialect == TextDialect::Spark && field.kind().is_binary() => {
                cell.is_empty() && !is_quoted
            }
            true => is_literal && (!is_quoted || self.dialect == TextDialect::Flink),
            false => is_literal || cell.is_empty(),
        }
    }

    fn escapes_everywhere(&self) -> bool {
        self.dialect == TextDialect::Flink && self.escape != self.quote
    }

    pub(super) fn header(&self, fields: &[Field]) -> Result<Vec<u8>> {
        let names = fields.iter().map(|field| StringArray::from(vec![field.name.as_str()]));
        self.lines(&Vec::from_iter(names), usize::from(self.has_header))
    }

    pub(super) fn write(&self, batch: &Batch, fields: &[Field]) -> Result<Vec<u8>> {
        let texts = batch.columns.iter().zip(fields).map(|(column, field)| {
            let texts = to_text(column, &field.data_type, self.dialect)?;
            // Java takes it for null even in quotes.
            if let Some(null) =
                texts.iter().flatten().find(|text| self.null.as_deref() == Some(text))
            {
                return Err(Error::invalid(format!(
                    "column `{}`: the value '{null}' would be read as NULL; give the table another \
                     'csv.null-literal'",
                    field.name
                )));
            }
            Ok(texts)
        });
        self.lines(&texts.collect::<Result<Vec<_>>>()?, batch.rows)
    }

    /// Quotes as Java's reader needs it, to which a bare escape character is no part of a value.
    fn lines(&self, columns: &[StringArray], rows: usize) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        for row in 0..rows {
            for column in columns {
                let null = self.null.as_deref().unwrap_or_default();
                let cell = if column.is_null(row) { null } else { column.value(row) };
                let has_break = cell.contains(['\n', '\r']);
                if has_break && self.dialect == TextDialect::Paimon {
                    return Err(Error::invalid(format!(
                        "Java and Hive end a CSV row at the line break in {cell:?}"
                    )));
                }
                let is_special = |byte: &u8| [self.quote, self.escape].contains(byte);
                let is_quoted = column.is_valid(row)
                    && (has_break
                        || cell.is_empty() && self.dialect != TextDialect::Paimon
                        || cell.bytes().any(|b| is_special(&b) || b == self.delimiter))
                    || columns.len() == 1 && cell.trim().is_empty() && self.quote != NO_QUOTE;
                if is_quoted && self.quote == NO_QUOTE {
                    return Err(Error::invalid(format!(
                        "the table's text has no quotes, so it cannot hold {cell:?}"
                    )));
                }
                text.extend(is_quoted.then_some(self.quote));
                for byte in cell.bytes() {
                    text.extend((is_quoted && is_special(&byte)).then_some(self.escape));
                    text.push(byte);
                }
                text.extend(is_quoted.then_some(self.quote));
                text.push(self.delimiter);
            }
            text.pop();
            text.push(b'\n');
        }
        Ok(text)
    }
}
