//! Brings the errors of DataFusion, Arrow and the parser into core's error type.

use datafusion::arrow::error::ArrowError;
use datafusion::common::{Column, SchemaError};
use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::Location;
use paimon_core::{Error, ErrorKind, suggestion};

/// How the end of a message starts that offers another name.
pub(super) const SUGGESTION: &str = "; did you mean";

pub(super) type Result<T, E = Failure> = std::result::Result<T, E>;

/// Core's error, with the conversions that `?` needs here.
#[derive(Debug)]
pub(super) struct Failure(pub(super) Error);

impl Failure {
    pub(super) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Error::new(kind, message))
    }

    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// Refuses a feature by name.
    pub(super) fn unsupported(feature: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, format!("{feature} is not supported"))
    }

    /// Puts what was being worked on in front of the message.
    pub(super) fn within(self, subject: impl std::fmt::Display) -> Self {
        Self::new(self.0.kind(), format!("{subject}: {}", self.0))
    }

    pub(super) fn followed_by(self, hint: &str) -> Self {
        Self::new(self.0.kind(), format!("{}{hint}", self.0))
    }

    /// Says where in the script the fault is, unless the message has a line already.
    pub(super) fn at(self, Location { line, column }: Location) -> Self {
        let message = self.0.to_string();
        let mut after_line = message.split("line ").skip(1);
        if line == 0 || after_line.any(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
            return self;
        }
        let (fault, hint) = message.split_at(message.find(SUGGESTION).unwrap_or(message.len()));
        Self::new(self.0.kind(), format!("{fault} (line {line}, column {column}){hint}"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Self::invalid(error.to_string())
    }
}

impl From<ParserError> for Failure {
    fn from(error: ParserError) -> Self {
        let (ParserError::TokenizerError(message) | ParserError::ParserError(message)) = error
        else {
            return Self::invalid("the statement is nested too deeply");
        };
        let message =
            message.replacen("Expected:", "Expected", 1).replacen("Expected", "expected", 1);
        let message = message.replacen("found: ", "found ", 1);
        let message = message.replace("at Line: ", "at line ").replace(", Column: ", ", column ");
        Self::invalid(format!("syntax error: {message}"))
    }
}

impl From<DataFusionError> for Failure {
    fn from(error: DataFusionError) -> Self {
        let span = error.diagnostic().and_then(|diagnostic| diagnostic.span);
        let start = span.map(|span| Location::new(span.start.line, span.start.column));
        Self::from_root(error.find_root()).at(start.unwrap_or(Location::empty()))
    }
}

impl Failure {
    fn from_root(root: &DataFusionError) -> Self {
        let kind = match root {
            DataFusionError::External(inner) => match inner.downcast_ref::<Error>() {
                Some(error) => return Self(error.clone()),
                None => ErrorKind::InvalidInput,
            },
            DataFusionError::SQL(error, _) => return error.as_ref().clone().into(),
            DataFusionError::SchemaError(error, _) => match error.as_ref() {
                SchemaError::FieldNotFound { field, valid_fields } => {
                    let is_alike = |known: &&Column| known.name == field.name;
                    // The column is there, so it is the table's name that is wrong.
                    if let Some(known) = valid_fields.iter().find(is_alike) {
                        let (typed, known) = (field.flat_name(), known.flat_name());
                        return Self::invalid(format!(
                            "there is no column `{typed}`{SUGGESTION} `{known}`?"
                        ));
                    }
                    let names = valid_fields.iter().map(|column| column.name.as_str());
                    return no_such_column(&field.flat_name(), &field.name, names);
                }
                SchemaError::AmbiguousReference { field } => {
                    let name = field.flat_name();
                    return Self::invalid(format!("more than one table has a column `{name}`"));
                }
                _ => ErrorKind::InvalidInput,
            },
            DataFusionError::NotImplemented(_) => ErrorKind::Unsupported,
            DataFusionError::Internal(_) => ErrorKind::Internal,
            DataFusionError::IoError(_) | DataFusionError::ObjectStore(_) => ErrorKind::Storage,
            _ => ErrorKind::InvalidInput,
        };
        let message = root.message();
        // DataFusion offers the nearest function, however far that is.
        let unknown = message.strip_prefix("Invalid function '");
        match unknown.and_then(|rest| rest.split_once("'.\nDid you mean '")) {
            Some((name, nearest)) => {
                let nearest = Some(nearest.trim_end_matches("'?")).filter(|n| !n.starts_with('_'));
                Self::new(
                    kind,
                    format!("there is no function `{name}`{}", suggestion(name, nearest)),
                )
            }
            None => Self::new(kind, message),
        }
    }
}

/// Names a missing column as it was `typed`, with the one nearest to its bare `name`.
pub(super) fn no_such_column<'a>(
    typed: &str,
    name: &str,
    columns: impl Iterator<Item = &'a str>,
) -> Failure {
    Failure::invalid(format!("there is no column `{typed}`{}", suggestion(name, columns)))
}

/// Gives `IF EXISTS` and `IF NOT EXISTS` their meaning.
pub(super) fn tolerate<T>(
    result: paimon_core::Result<T>,
    kind: ErrorKind,
    tolerated: bool,
) -> Result<Option<T>> {
    match result {
        Err(error) if tolerated && error.kind() == kind => Ok(None),
        other => Ok(Some(other?)),
    }
}
