//! CSV files as Java's format tables have them, and values as the text in them.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, StringArray, StringBuilder};
use arrow::compute::cast;
use arrow::datatypes::DataType as ArrowType;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::read::{BATCH_ROWS, TextBatches};
use crate::error::{Error, Result};
use crate::types::columns::{Batch, as_binary};
use crate::types::convert::{for_writing, from_file};
use crate::types::{DataType, Field, TypeKind};

#[derive(Debug, Clone)]
pub(super) struct Csv {
    delimiter: u8,
    quote: u8,
    escape: u8,
    null: String,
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
        Ok(Self {
            delimiter: byte("field-delimiter", b',')?,
            quote: byte("quote-character", b'"')?,
            escape: byte("escape-character", b'\\')?,
            null: option("null-literal").cloned().unwrap_or_default(),
            has_header: has_header
                .map_err(|_| Error::invalid("'csv.include-header' must be true or false"))?,
        })
    }

    /// The `wanted` ones of a file's `fields`.
    pub(super) fn read(
        &self,
        text: Box<dyn Read + Send>,
        fields: Vec<Field>,
        wanted: Vec<usize>,
    ) -> TextBatches {
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(self.delimiter)
            .quote(self.quote)
            .escape(Some(self.escape).filter(|escape| *escape != self.quote))
            .has_headers(self.has_header)
            .flexible(true)
            .from_reader(text);
        let (null, mut record) = (self.null.clone(), csv::StringRecord::new());
        let mut next = move || {
            let (mut columns, mut rows) =
                (Vec::from_iter(wanted.iter().map(|_| StringBuilder::new())), 0);
            while rows < BATCH_ROWS
                && reader.read_record(&mut record).map_err(|e| Error::corrupt(e.to_string()))?
            {
                if record.len() != fields.len() {
                    let (line, found) =
                        (record.position().map_or(0, csv::Position::line), record.len());
                    return Err(Error::corrupt(format!(
                        "line {line} has {found} fields, not {}",
                        fields.len()
                    )));
                }
                for (column, position) in columns.iter_mut().zip(&wanted) {
                    let is_null = |cell: &&str| {
                        *cell == null || cell.is_empty() && !fields[*position].kind().is_text()
                    };
                    column.append_option(record.get(*position).filter(|cell| !is_null(cell)));
                }
                rows += 1;
            }
            let typed = columns.iter_mut().zip(&wanted).map(|(column, position)| {
                let field = &fields[*position];
                from_text(column.finish(), &field.data_type)
                    .map_err(|e| e.within(format_args!("column `{}`", field.name)))
            });
            Ok((rows > 0).then_some(Batch::new(typed.collect::<Result<_>>()?, rows)))
        };
        Box::new(std::iter::from_fn(move || next().transpose()))
    }

    pub(super) fn header(&self, fields: &[Field]) -> Result<Vec<u8>> {
        let names = fields.iter().map(|field| StringArray::from(vec![field.name.as_str()]));
        self.lines(&Vec::from_iter(names), usize::from(self.has_header))
    }

    pub(super) fn write(&self, batch: &Batch, fields: &[Field]) -> Result<Vec<u8>> {
        let texts = batch
            .columns
            .iter()
            .zip(fields)
            .map(|(column, field)| to_text(column, &field.data_type));
        self.lines(&texts.collect::<Result<Vec<_>>>()?, batch.rows)
    }

    /// The `csv` crate's writer leaves an escape character bare, so that its reader would drop it.
    fn lines(&self, columns: &[StringArray], rows: usize) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        for row in 0..rows {
            for column in columns {
                let cell = if column.is_null(row) { &self.null } else { column.value(row) };
                if cell.contains(['\n', '\r']) {
                    return Err(Error::invalid(format!(
                        "Java and Hive end a CSV row at the line break in {cell:?}"
                    )));
                }
                let is_special = |byte: &u8| [self.quote, self.escape].contains(byte);
                let is_quoted = column.is_valid(row)
                    && cell.bytes().any(|b| is_special(&b) || b == self.delimiter)
                    || cell.is_empty() && columns.len() == 1;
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

/// Bytes are in Base64, and everything else is as Java casts it.
pub(super) fn from_text(texts: StringArray, target: &DataType) -> Result<ArrayRef> {
    // Fields of a null row are null whatever their type says.
    let target = &target.clone().with_nullable(true);
    if !target.kind.is_binary() {
        let string = DataType::new(TypeKind::STRING);
        return from_file(&for_writing(&(Arc::new(texts) as ArrayRef), &string)?, &string, target);
    }
    let decode = |text: &str| {
        BASE64_STANDARD.decode(text).map_err(|_| Error::invalid(format!("'{text}' is not Base64")))
    };
    let bytes: BinaryArray =
        texts.iter().map(|text| text.map(decode).transpose()).collect::<Result<_>>()?;
    for_writing(&(Arc::new(bytes) as ArrayRef), target)
}

pub(super) fn to_text(values: &ArrayRef, data_type: &DataType) -> Result<StringArray> {
    if data_type.kind.is_binary() {
        return Ok(as_binary(values)
            .iter()
            .map(|bytes| bytes.map(|b| BASE64_STANDARD.encode(b)))
            .collect());
    }
    let texts = from_file(values, data_type, &DataType::new(TypeKind::STRING))?;
    Ok(cast(&texts, &ArrowType::Utf8)?.as_string().clone())
}
