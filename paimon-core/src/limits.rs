//! How large things may be. `docs/guarantees.md` lists these.

use crate::error::{Error, Result};

/// Keeps recursion over a type far from the end of the stack.
pub(crate) const NESTING: usize = 32;
/// Counting the fields inside them.
pub(crate) const COLUMNS: usize = 20_000;
/// A snapshot, schema, tag, consumer or statistics file.
pub(crate) const JSON_BYTES: u64 = 32 << 20;
/// A manifest, a manifest list, an index file, or the footer of a data file.
pub(crate) const METADATA_BYTES: u64 = 256 << 20;
/// What one manifest may take once it is decoded.
pub(crate) const DECODED_MANIFEST_BYTES: usize = 512 << 20;
/// One string or binary value that is written.
pub(crate) const VALUE_BYTES: usize = 128 << 20;
/// One row of a CSV or JSON file. It has room for such a value in Base64.
pub(crate) const TEXT_ROW_BYTES: usize = 256 << 20;

pub(crate) fn check_size(bytes: u64, limit: u64) -> Result<()> {
    match bytes <= limit {
        true => Ok(()),
        false => {
            Err(Error::corrupt(format!("{bytes} bytes exceed the limit of {} MiB", limit >> 20)))
        }
    }
}

/// For memory that a library is about to take on a file's word. If that failed, the process would end.
pub(crate) fn check_available(bytes: usize) -> Result<()> {
    if bytes < 32 << 20 {
        return Ok(());
    }
    let mut probe = Vec::<u8>::new();
    let reserved = probe.try_reserve_exact(bytes);
    std::hint::black_box(&probe);
    reserved
        .map_err(|_| Error::unsupported(format!("there is no memory for a part of {bytes} bytes")))
}
