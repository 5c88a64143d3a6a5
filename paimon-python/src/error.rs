//! Core's errors as the exceptions of `errors.py`.

use paimon_core::{Error, ErrorKind};
use pyo3::{PyErr, import_exception};

import_exception!(paimon_lake.errors, PaimonError);
import_exception!(paimon_lake.errors, NotFoundError);
import_exception!(paimon_lake.errors, AlreadyExistsError);
import_exception!(paimon_lake.errors, InvalidInputError);
import_exception!(paimon_lake.errors, UnsupportedError);
import_exception!(paimon_lake.errors, ConflictError);
import_exception!(paimon_lake.errors, StorageError);
import_exception!(paimon_lake.errors, OutcomeUnknownError);

pub(crate) fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::NotFound => NotFoundError::new_err(message),
        ErrorKind::AlreadyExists => AlreadyExistsError::new_err(message),
        ErrorKind::InvalidInput => InvalidInputError::new_err(message),
        ErrorKind::Unsupported => UnsupportedError::new_err(message),
        ErrorKind::Conflict => ConflictError::new_err(message),
        ErrorKind::Storage | ErrorKind::Corrupt => StorageError::new_err(message),
        ErrorKind::OutcomeUnknown => OutcomeUnknownError::new_err(message),
        _ => PaimonError::new_err(message),
    }
}

pub(crate) fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidInput, message.to_string())
}
