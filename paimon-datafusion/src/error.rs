//! Core's errors as DataFusion's.

use datafusion::error::DataFusionError;

/// Wraps core's error so that callers can downcast to it.
pub fn external(error: paimon_core::Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}
