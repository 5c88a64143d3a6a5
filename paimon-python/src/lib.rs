//! The native module of the `paimon-lake` wheel.
//!
//! It is private to the Python package in `../python`, which holds the public interface and
//! declares this one in `_native.pyi`.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod batches;
mod catalog;
mod changes;
mod error;
#[allow(unsafe_code)]
mod ffi;
mod log;
mod predicate;
mod runtime;
mod sql;
mod sync;
mod table;
mod types;
mod write;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Options = std::collections::BTreeMap<String, String>;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    log::capture_warnings();
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("DATAFUSION_MAJOR", datafusion_ffi::version())?;
    module.add_class::<batches::Batches>()?;
    module.add_class::<batches::Reader>()?;
    module.add_class::<catalog::Address>()?;
    module.add_class::<catalog::Catalog>()?;
    module.add_class::<changes::Changes>()?;
    module.add_class::<table::Pins>()?;
    module.add_class::<table::Table>()?;
    module.add_class::<types::Type>()?;
    module.add_class::<write::Write>()?;
    module.add_function(wrap_pyfunction!(sync::sync, module)?)?;
    module.add_function(wrap_pyfunction!(sql::sql, module)?)
}
