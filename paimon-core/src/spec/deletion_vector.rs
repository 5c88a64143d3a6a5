//! Deletion-vector files: a version byte, then for each vector its size, payload and CRC-32.

use std::collections::BTreeMap;

use bytes::Bytes;
use roaring::{RoaringBitmap, RoaringTreemap};

use super::DeletionRange;
use crate::error::{Error, Result};

const VERSION: u8 = 1;
const MAGIC_32: [u8; 4] = 1_581_511_376_u32.to_be_bytes();
const MAGIC_64: [u8; 4] = 1_681_511_377_u32.to_le_bytes();
/// The size in front of a payload and the checksum after it.
pub(crate) const FRAMING: u32 = 8;

/// The positions of a data file's deleted rows.
pub(crate) type DeletionVector = RoaringTreemap;

/// Decodes the vector whose size field is at the start of `bytes`.
pub(crate) fn decode(bytes: &[u8]) -> Result<DeletionVector> {
    let framed = || {
        let (size, rest) = bytes.split_first_chunk()?;
        let (payload, rest) = rest.split_at_checked(u32::from_be_bytes(*size) as usize)?;
        Some((payload, u32::from_be_bytes(*rest.first_chunk()?)))
    };
    let (payload, checksum) = framed().ok_or_else(|| Error::corrupt("a vector is cut short"))?;
    if crc32fast::hash(payload) != checksum {
        return Err(Error::corrupt("a vector fails its checksum"));
    }
    let vector = match payload.split_first_chunk() {
        Some((&MAGIC_32, bitmap)) => RoaringBitmap::deserialize_from(bitmap)
            .map(|bitmap| RoaringTreemap::from_bitmaps([(0, bitmap)])),
        Some((&MAGIC_64, bitmaps)) => RoaringTreemap::deserialize_from(bitmaps),
        _ => return Err(Error::corrupt("a vector has an unknown magic number")),
    };
    vector.map_err(|error| Error::corrupt(error.to_string()))
}

/// Encodes the vectors of several data files as one index file.
pub(crate) fn encode(
    vectors: BTreeMap<String, DeletionVector>,
    is_64_bit: bool,
) -> Result<(Bytes, Vec<DeletionRange>)> {
    let mut file = vec![VERSION];
    let mut ranges = Vec::new();
    for (data_file, vector) in vectors {
        let too_large =
            || Error::unsupported(format!("the deletion vector of {data_file} is too large"));
        let mut payload = if is_64_bit { MAGIC_64 } else { MAGIC_32 }.to_vec();
        let written = match vector.bitmaps().next() {
            _ if is_64_bit => vector.serialize_into(&mut payload),
            Some((_, low)) if vector.max() <= Some(i32::MAX as u64) => {
                low.serialize_into(&mut payload)
            }
            Some(_) => return Err(too_large()),
            None => continue,
        };
        written.map_err(|error| Error::internal(error.to_string()))?;
        i32::try_from(file.len() + payload.len() + FRAMING as usize).map_err(|_| too_large())?;
        let size = payload.len() as u32;
        ranges.push(DeletionRange {
            data_file,
            offset: file.len() as u32,
            length: if is_64_bit { size + FRAMING } else { size },
            cardinality: Some(vector.len()),
        });
        file.extend(size.to_be_bytes());
        file.extend_from_slice(&payload);
        file.extend(crc32fast::hash(&payload).to_be_bytes());
    }
    Ok((file.into(), ranges))
}
