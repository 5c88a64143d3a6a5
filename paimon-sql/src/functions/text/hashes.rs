//! Digests and checksums.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use datafusion::arrow::array::{ArrayRef, AsArray, BinaryArray, Int32Array, Int64Array};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::functions::crypto;

use super::encodings::{LOWER_DIGITS, push_hex};
use super::rows::Kind::{Bytes, Integer};
use super::rows::{
    Column, bytes, collected, gives_int, gives_text, integers_or, kinds, takes_only_text, texts,
    written,
};
use super::stock::{invoke, through};
use crate::functions::scalar::Call;
use crate::functions::{Body, Declaration};

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["md5"],
        usage: "MD5(text)",
        about: "The MD5 digest of text or bytes, in hexadecimal.",
        body: Body::scalar(takes_bytes, gives_text, |call| through(call, &crypto::md5())),
    },
    Declaration {
        names: &["sha1", "sha"],
        usage: "SHA1(text)",
        about: "The SHA-1 digest of text or bytes, in hexadecimal.",
        body: Body::scalar(takes_bytes, gives_text, sha1),
    },
    Declaration {
        names: &["sha224"],
        usage: "SHA224(text)",
        about: "The SHA-224 digest of text or bytes, in hexadecimal.",
        body: Body::scalar(takes_bytes, gives_text, |call| sha2(call, 224)),
    },
    Declaration {
        names: &["sha256"],
        usage: "SHA256(text)",
        about: "The SHA-256 digest of text or bytes, in hexadecimal.",
        body: Body::scalar(takes_bytes, gives_text, |call| sha2(call, 256)),
    },
    Declaration {
        names: &["sha384"],
        usage: "SHA384(text)",
        about: "The SHA-384 digest of text or bytes, in hexadecimal.",
        body: Body::scalar(takes_bytes, gives_text, |call| sha2(call, 384)),
    },
    Declaration {
        names: &["sha512"],
        usage: "SHA512(text)",
        about: "The SHA-512 digest of text or bytes, in hexadecimal.",
        body: Body::scalar(takes_bytes, gives_text, |call| sha2(call, 512)),
    },
    Declaration {
        names: &["sha2"],
        usage: "SHA2(text, bits)",
        about: "The SHA-2 digest of 224, 256, 384 or 512 bits, in hexadecimal; 0 means 256.",
        body: Body::scalar(
            |given| kinds(given, &[Bytes, Integer], 2),
            gives_text,
            |call| sha2(call, 0),
        ),
    },
    Declaration {
        names: &["crc32"],
        usage: "CRC32(text)",
        about: "The CRC-32 checksum of text or bytes, as a BIGINT.",
        body: Body::scalar(takes_bytes, |_| Ok(DataType::Int64), crc32),
    },
    Declaration {
        names: &["hash_code"],
        usage: "HASH_CODE(text)",
        about: "The absolute value of Java's `hashCode` of the text.",
        body: Body::scalar(takes_only_text, gives_int, hash_code),
    },
    Declaration {
        names: &["hash", "xxhash64"],
        usage: "HASH(value, ...)",
        about: "Use MD5, SHA2 or CRC32, whose values differ from it.",
        body: Body::Refused,
    },
];

pub(super) fn takes_bytes(given: &[DataType]) -> Option<Vec<DataType>> {
    kinds(given, &[Bytes], 1)
}

fn sha2_digests(call: &Call, bits: i64) -> Result<Column<BinaryArray>> {
    let function = match bits {
        224 => crypto::sha224(),
        0 | 256 => crypto::sha256(),
        384 => crypto::sha384(),
        512 => crypto::sha512(),
        _ => return exec_err!("SHA2 takes 224, 256, 384 or 512 bits, not {bits}"),
    };
    Column::of(call, 0, |values| {
        let arguments = vec![values.clone().into()];
        let digests = invoke(call, &function, arguments, values.len(), DataType::Binary)?;
        Ok(digests.as_binary::<i32>().clone())
    })
}

fn sha2(call: &Call, default_bits: i64) -> Result<ArrayRef> {
    let (sizes, mut by_size) = (integers_or(call, 1, default_bits)?, HashMap::new());
    written(call, |row, out| {
        let bits = sizes.get(row)?;
        let digests = match by_size.entry(bits) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(sha2_digests(call, bits)?),
        };
        digests.get(row).map(|digest| push_hex(out, digest, LOWER_DIGITS))
    })
}

/// DataFusion has no SHA-1. This follows FIPS 180-4.
fn sha1(call: &Call) -> Result<ArrayRef> {
    let (values, mut tail) = (bytes(call, 0)?, Vec::new());
    written(call, |row, out| {
        let message = values.get(row)?;
        let (blocks, rest) = message.as_chunks::<64>();
        tail.clear();
        tail.extend(rest.iter().chain(&[0x80]));
        tail.resize((tail.len() + 8).next_multiple_of(64) - 8, 0);
        tail.extend((message.len() as u64 * 8).to_be_bytes());
        let start = [0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476, 0xc3d2_e1f0];
        let state = blocks.iter().chain(tail.as_chunks().0).fold(start, sha1_block);
        push_hex(out, state.map(u32::to_be_bytes).as_flattened(), LOWER_DIGITS);
        Ok(())
    })
}

fn sha1_block(state: [u32; 5], block: &[u8; 64]) -> [u32; 5] {
    let mut words = [0; 80];
    for (word, bytes) in words.iter_mut().zip(block.as_chunks().0) {
        *word = u32::from_be_bytes(*bytes);
    }
    for at in 16..80 {
        words[at] =
            (words[at - 3] ^ words[at - 8] ^ words[at - 14] ^ words[at - 16]).rotate_left(1);
    }
    let mixed = words.into_iter().enumerate().fold(state, |[a, b, c, d, e], (round, word)| {
        let (choice, constant) = match round / 20 {
            0 => (b & c | !b & d, 0x5a82_7999),
            1 => (b ^ c ^ d, 0x6ed9_eba1),
            2 => (b & c | b & d | c & d, 0x8f1b_bcdc),
            _ => (b ^ c ^ d, 0xca62_c1d6),
        };
        let sum = [choice, e, constant, word].into_iter().fold(a.rotate_left(5), u32::wrapping_add);
        [sum, a, b.rotate_left(30), c, d]
    });
    std::array::from_fn(|at| state[at].wrapping_add(mixed[at]))
}

fn crc32(call: &Call) -> Result<ArrayRef> {
    let shift = |sum: u32, _| (sum >> 1) ^ ((sum & 1) * 0xedb8_8320);
    let table: [u32; 256] = std::array::from_fn(|byte| (0..8).fold(byte as u32, shift));
    let add = |sum: u32, byte: &u8| (sum >> 8) ^ table[usize::from(sum as u8 ^ byte)];
    let values = bytes(call, 0)?;
    collected::<Int64Array, _>(call, |row| Ok(i64::from(!values.get(row)?.iter().fold(!0, add))))
}

fn hash_code(call: &Call) -> Result<ArrayRef> {
    let texts = texts(call, 0)?;
    let add = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    collected::<Int32Array, _>(call, |row| {
        Ok(texts.get(row)?.encode_utf16().fold(0, add).wrapping_abs())
    })
}
