//! A Bloom filter over a column's values: the number of probes, and then the bits.

use std::f64::consts::LN_2;

use super::bytes::{Input, steps, write_count};
use crate::error::{Error, Result};
use crate::predicate::{Comparison, Test};
use crate::types::{Datum, TypeKind};

const MOST_PROBES: usize = 1024;

pub(super) struct Bloom {
    probes: usize,
    bits: Vec<u8>,
}

pub(super) fn can_index(kind: &TypeKind) -> bool {
    !kind.is_nested()
        && !kind.is_read_only()
        && !matches!(kind, TypeKind::Boolean | TypeKind::Decimal(..))
}

impl Bloom {
    /// Sized so that with `items` values, a share of `error_rate` of all others seems to be there.
    pub(super) fn new(items: u32, error_rate: f64) -> Self {
        let bytes = (-f64::from(items) * error_rate.ln() / LN_2.powi(2) / 8.0) as usize + 1;
        let bytes = bytes.min(i32::MAX as usize / 8);
        let probes = (bytes as f64 * 8.0 / f64::from(items) * LN_2).round() as usize;
        Self { probes: probes.clamp(1, MOST_PROBES), bits: vec![0; bytes] }
    }

    pub(super) fn add(&mut self, value: &Datum, kind: &TypeKind) {
        for bit in bits_of(value, kind, self.probes, self.bits.len()) {
            self.bits[bit / 8] |= 1 << (bit % 8);
        }
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        write_count(self.probes, out);
        out.extend(&self.bits);
    }
}

pub(super) fn rules_out(mut body: Input, kind: &TypeKind, test: &Test) -> Result<bool> {
    let values = match test {
        _ if !can_index(kind) => return Ok(false),
        Test::Compare(Comparison::Eq, value) => std::slice::from_ref(value),
        Test::In { values, negated: false } => values,
        _ => return Ok(false),
    };
    let (probes, bits) = (body.count()?, body.0);
    if probes > MOST_PROBES || bits.is_empty() {
        return Err(Error::corrupt("a Bloom filter has no sensible size"));
    }
    let is_set = |bit: usize| bits[bit / 8] >> (bit % 8) & 1 == 1;
    let may_hold = |value: &Datum| bits_of(value, kind, probes, bits.len()).all(is_set);
    // The two zeros are equal, and hash differently.
    let negative_zero = values.contains(&Datum::float(0.0)).then(|| Datum::float(-0.0));
    Ok(!values.iter().chain(&negative_zero).any(may_hold))
}

fn bits_of(
    value: &Datum,
    kind: &TypeKind,
    probes: usize,
    bytes: usize,
) -> impl Iterator<Item = usize> + use<> {
    let hash = match value {
        Datum::Bytes(bytes) => twox_hash::XxHash64::oneshot(0, bytes) as i64,
        Datum::Float(float) => {
            let float = if float.0.is_nan() { f64::NAN } else { float.0 };
            mixed(match kind {
                TypeKind::Float => ((float as f32).to_bits() as i32).into(),
                _ => float.to_bits() as i64,
            })
        }
        Datum::Int(value) => mixed(value.div_euclid(steps(kind)) as i64),
        Datum::Null => 0,
    };
    let (first, stride) = (hash as i32, (hash >> 32) as i32);
    (1..=probes as i32).map(move |probe| {
        let spot = first.wrapping_add(probe.wrapping_mul(stride));
        (spot ^ spot >> 31) as usize % (bytes * 8)
    })
}

/// Thomas Wang's hash of an integer, with shifts that keep the sign.
fn mixed(key: i64) -> i64 {
    let first = key.wrapping_mul((1 << 21) - 1).wrapping_sub(1);
    [(24, 265), (14, 21), (28, (1 << 31) + 1)]
        .into_iter()
        .fold(first, |key, (shift, factor)| (key ^ key >> shift).wrapping_mul(factor))
}
