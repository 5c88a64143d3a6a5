//! Zstandard frames that hold only Huffman-coded bytes, and no matches.
//!
//! Among random numbers, Zstandard finds a match in the leading zeros of each. That saves little,
//! and takes three times as long to write and to read. The crate's safe interface has the switch only
//! behind a feature that also turns on the library's unstable structures.

use std::ptr::NonNull;

use zstd::zstd_safe::zstd_sys::{
    ZSTD_CCtx, ZSTD_CCtx_setParameter, ZSTD_cParameter as Parameter, ZSTD_compress2,
    ZSTD_createCCtx, ZSTD_freeCCtx, ZSTD_isError,
};

pub(super) struct LiteralsOnly(NonNull<ZSTD_CCtx>);

impl LiteralsOnly {
    /// `None` if this release of Zstandard refuses a setting.
    pub(super) fn new() -> Option<Self> {
        // SAFETY: it takes nothing, and gives a new context or null.
        let context = Self(NonNull::new(unsafe { ZSTD_createCCtx() })?);
        let settings = [
            (Parameter::ZSTD_c_compressionLevel, 1),
            (Parameter::ZSTD_c_checksumFlag, 1),
            // The search for matches takes steps of a whole block.
            (Parameter::ZSTD_c_targetLength, 128 << 10),
            (Parameter::ZSTD_c_hashLog, 6),
            // `ZSTD_c_literalCompressionMode`, which such steps would otherwise turn off.
            (Parameter::ZSTD_c_experimentalParam5, 1),
        ];
        let is_taken = |(parameter, value)| {
            // SAFETY: the context is live, and an unknown parameter or value only gives an error.
            unsafe {
                ZSTD_isError(ZSTD_CCtx_setParameter(context.0.as_ptr(), parameter, value)) == 0
            }
        };
        settings.into_iter().all(is_taken).then_some(context)
    }

    pub(super) fn compress(&mut self, plain: &[u8]) -> Option<Vec<u8>> {
        let mut packed = vec![0_u8; zstd::zstd_safe::compress_bound(plain.len())];
        let (target, room) = (packed.as_mut_ptr().cast(), packed.len());
        // SAFETY: the context is live and not shared, and each pointer comes with its slice's length.
        let length = unsafe {
            ZSTD_compress2(self.0.as_ptr(), target, room, plain.as_ptr().cast(), plain.len())
        };
        // An error's code is greater than any length.
        packed.truncate(Some(length).filter(|length| *length <= room)?);
        Some(packed)
    }
}

impl Drop for LiteralsOnly {
    fn drop(&mut self) {
        // SAFETY: the context came from `ZSTD_createCCtx`, and is not used again.
        unsafe { ZSTD_freeCCtx(self.0.as_ptr()) };
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn small_numbers_shrink_and_any_decoder_reads_them() {
        let random = &mut StdRng::seed_from_u64(1);
        let numbers = (0..30_000).flat_map(|_| random.random_range(0..100_000_i64).to_le_bytes());
        let plain = Vec::from_iter(numbers);
        let packed = LiteralsOnly::new().unwrap().compress(&plain).unwrap();
        assert!(packed.len() < plain.len() / 2, "{}", packed.len());
        assert!(zstd::decode_all(&packed[..]).unwrap() == plain);
    }
}
