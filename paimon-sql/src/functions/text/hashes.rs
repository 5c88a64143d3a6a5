//! Digests and checksums.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use datafusion::arrow::array::{ArrayRef, AsArray, BinaryArray, Int32Array, Int64Array};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::functions::crypto;
use sha1::{Digest, Sha1};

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

fn sha1(call: &Call) -> Result<ArrayRef> {
    let values = bytes(call, 0)?;
    written(call, |row, out| {
        values.get(row).map(|value| push_hex(out, &Sha1::digest(value), LOWER_DIGITS))
    })
}

fn crc32(call: &Call) -> Result<ArrayRef> {
    let values = bytes(call, 0)?;
    collected::<Int64Array, _>(call, |row| Ok(i64::from(crc32fast::hash(values.get(row)?))))
}

fn hash_code(call: &Call) -> Result<ArrayRef> {
    let texts = texts(call, 0)?;
    let add = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    collected::<Int32Array, _>(call, |row| {
        Ok(texts.get(row)?.encode_utf16().fold(0, add).wrapping_abs())
    })
}
