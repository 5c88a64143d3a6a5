//! `UPPER` and `LOWER`, which change a whole batch of ASCII text at once.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringArray, StringViewArray};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::functions::string;

use super::rows::{Kind, kinds};
use super::stock::through;
use crate::functions::scalar::Call;

/// Text that lies end to end is taken as it is.
pub(super) fn takes(given: &[DataType]) -> Option<Vec<DataType>> {
    if given == [DataType::Utf8] { Some(given.to_vec()) } else { kinds(given, &[Kind::Text], 1) }
}

pub(super) fn upper(call: &Call) -> Result<ArrayRef> {
    of_ascii(&call.array(0)?, <[u8]>::make_ascii_uppercase)
        .map_or_else(|| through(call, &string::upper()), Ok)
}

pub(super) fn lower(call: &Call) -> Result<ArrayRef> {
    of_ascii(&call.array(0)?, <[u8]>::make_ascii_lowercase)
        .map_or_else(|| through(call, &string::lower()), Ok)
}

fn of_ascii(texts: &ArrayRef, change: fn(&mut [u8])) -> Option<ArrayRef> {
    let (offsets, mut bytes) = end_to_end(texts).filter(|(_, bytes)| bytes.is_ascii())?;
    change(&mut bytes);
    let changed = StringArray::try_new(offsets, bytes.into(), texts.nulls().cloned()).ok()?;
    Some(Arc::new(StringViewArray::from(&changed)))
}

fn end_to_end(texts: &ArrayRef) -> Option<(OffsetBuffer<i32>, Vec<u8>)> {
    if let Some(texts) = texts.as_string_opt::<i32>() {
        let offsets = texts.offsets();
        let bytes = &texts.value_data()[offsets[0] as usize..offsets[texts.len()] as usize];
        return Some((OffsetBuffer::from_lengths(offsets.lengths()), bytes.to_vec()));
    }
    let texts = texts.as_string_view_opt()?;
    let lengths = || texts.lengths().map(|length| length as usize);
    let mut bytes = Vec::with_capacity(i32::try_from(lengths().sum::<usize>()).ok()? as usize);
    texts.bytes_iter().for_each(|text| bytes.extend_from_slice(text));
    Some((OffsetBuffer::from_lengths(lengths()), bytes))
}
