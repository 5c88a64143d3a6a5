//! Brings the errors of DataFusion, Arrow and the parser into core's error type.

use datafusion::arrow::error::ArrowError;
use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;
use paimon_core::{Error, ErrorKind};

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
        let root = error.find_root();
        let kind = match root {
            DataFusionError::External(inner) => match inner.downcast_ref::<Error>() {
                Some(error) => return Self(error.clone()),
                None => ErrorKind::InvalidInput,
            },
            DataFusionError::SQL(error, _) => return error.as_ref().clone().into(),
            DataFusionError::SchemaError(error, _) => match error.as_ref() {
                SchemaError::FieldNotFound { field, valid_fields } => {
                    let names = valid_fields.iter().map(|column| column.name.as_str());
                    return no_such_column(&field.flat_name(), &field.name, names);
                }
                _ => ErrorKind::InvalidInput,
            },
            DataFusionError::NotImplemented(_) => ErrorKind::Unsupported,
            DataFusionError::Internal(_) => ErrorKind::Internal,
            DataFusionError::IoError(_) | DataFusionError::ObjectStore(_) => ErrorKind::Storage,
            _ => ErrorKind::InvalidInput,
        };
        Self::new(kind, root.message())
    }
}

/// Names a missing column as it was `typed`, with the one nearest to its bare `name`.
pub(super) fn no_such_column<'a>(
    typed: &str,
    name: &str,
    columns: impl Iterator<Item = &'a str>,
) -> Failure {
    let lower = name.to_lowercase();
    let nearest = columns
        .map(|known| (strsim::damerau_levenshtein(&lower, &known.to_lowercase()), known))
        .filter(|(distance, _)| *distance <= 2 && *distance < name.chars().count())
        .min();
    let hint = nearest.map_or_else(String::new, |(_, known)| format!("; did you mean `{known}`?"));
    Failure::invalid(format!("there is no column `{typed}`{hint}"))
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
