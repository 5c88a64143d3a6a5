//! Reads the capsules that other libraries hand over. All of the crate's `unsafe` is here.

use arrow::ffi_stream::{ArrowArrayStreamReader, FFI_ArrowArrayStream};
use datafusion_ffi::proto::logical_extension_codec::FFI_LogicalExtensionCodec;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::{exception, invalid};

pub(crate) const ARROW_STREAM: &std::ffi::CStr = c"arrow_array_stream";

/// Takes over the stream of an object that has `__arrow_c_stream__`.
pub(crate) fn import_stream(source: &Bound<'_, PyAny>) -> PyResult<ArrowArrayStreamReader> {
    let capsule = source.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(ARROW_STREAM))?.cast::<FFI_ArrowArrayStream>();
    // SAFETY: a capsule of this name holds an `ArrowArrayStream`, and outlives the call. The stream
    // is moved out and a released one is left behind, as Arrow's PyCapsule interface prescribes.
    let reader = unsafe { ArrowArrayStreamReader::from_raw(stream.as_ptr()) };
    reader.map_err(|error| exception(invalid(error)))
}

/// The codec of a session of Python's DataFusion, whose major version the caller has checked.
pub(crate) fn import_codec(session: &Bound<'_, PyAny>) -> PyResult<FFI_LogicalExtensionCodec> {
    let capsule = match session.cast::<PyCapsule>() {
        Ok(capsule) => capsule.clone(),
        Err(_) => session.call_method0("__datafusion_logical_extension_codec__")?.cast_into()?,
    };
    let codec = capsule.pointer_checked(Some(c"datafusion_logical_extension_codec"))?;
    // SAFETY: a capsule of this name holds a codec, whose layout is fixed within a major version.
    // The capsule outlives the borrow.
    Ok(unsafe { codec.cast::<FFI_LogicalExtensionCodec>().as_ref() }.clone())
}
