//! JSON Lines files: one object a line.

use std::io::{self, BufRead};
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use datafusion::arrow::json::ReaderBuilder;
use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::guess::Guess;
use super::{TextFile, text};
use crate::sql::error::{Failure, Result};

/// Keeps recursion far from the end of the stack.
const MAX_NESTING: usize = 32;

#[derive(Debug)]
pub(super) struct JsonFile {
    path: PathBuf,
    schema: SchemaRef,
}

impl JsonFile {
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        let mut shape = Shape::default();
        for (line, number) in text::open(&path)?.lines().zip(1..) {
            let line = match line {
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    Err(text::not_utf8(number))
                }
                other => other.map_err(Failure::from),
            }?;
            let widened = match line.trim() {
                "" => Ok(()),
                object if object.starts_with('{') => shape.widen(object, 0),
                _ => Err(Failure::invalid("each line must hold one JSON object")),
            };
            widened.map_err(|failure| failure.within(format_args!("line {number}")))?;
        }
        match shape.data_type() {
            DataType::Struct(fields) if !fields.is_empty() => {
                Ok(Self { path, schema: Arc::new(Schema::new(fields)) })
            }
            _ => Err(Failure::invalid("it has no object with a key")),
        }
    }
}

impl TextFile for JsonFile {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn read(&self, rows: usize, consume: &mut dyn FnMut(RecordBatch) -> bool) -> Result<()> {
        let builder = ReaderBuilder::new(self.schema.clone()).with_batch_size(rows);
        for batch in builder.with_coerce_primitive(true).build(text::open(&self.path)?)? {
            if !consume(batch?) {
                break;
            }
        }
        Ok(())
    }
}

/// What the values seen so far in one place have in common.
#[derive(Default)]
enum Shape {
    #[default]
    Unknown,
    Scalar(Guess),
    Array(Box<Shape>),
    Object(IndexMap<String, Shape>),
}

impl Shape {
    /// Takes in one more value, from its text so that no digit of a number is lost.
    fn widen(&mut self, json: &str, depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(Failure::invalid(format!("it is nested more than {MAX_NESTING} deep")));
        }
        let first = json.bytes().next().unwrap_or_default();
        if matches!(self, Self::Unknown) {
            *self = match first {
                b'n' => Self::Unknown,
                b'{' => Self::Object(IndexMap::new()),
                b'[' => Self::Array(Box::default()),
                _ => Self::Scalar(Guess::Nothing),
            };
        }
        match (self, first) {
            (_, b'n') => {}
            (Self::Object(members), b'{') => {
                for (key, value) in serde_json::from_str::<IndexMap<String, &RawValue>>(json)? {
                    let widened =
                        members.entry(key.clone()).or_default().widen(value.get(), depth + 1);
                    widened.map_err(|failure| failure.within(format_args!("`{key}`")))?;
                }
            }
            (Self::Array(element), b'[') => {
                for value in serde_json::from_str::<Vec<&RawValue>>(json)? {
                    element.widen(value.get(), depth + 1)?;
                }
            }
            (Self::Scalar(guess), _) if !matches!(first, b'{' | b'[') => {
                *guess = guess.or(Guess::of(json))
            }
            _ => return Err(Failure::invalid("objects, arrays and plain values are mixed here")),
        }
        Ok(())
    }

    fn data_type(&self) -> DataType {
        match self {
            Self::Unknown => Guess::Nothing.data_type(),
            Self::Scalar(guess) => guess.data_type(),
            Self::Array(element) => DataType::new_list(element.data_type(), true),
            Self::Object(members) => {
                let fields =
                    members.iter().map(|(key, shape)| Field::new(key, shape.data_type(), true));
                DataType::Struct(fields.collect::<Fields>())
            }
        }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        let cause = error.to_string().replace(" line 1 column ", " column ");
        Self::invalid(format!("{cause}; each line must hold one JSON object"))
    }
}
