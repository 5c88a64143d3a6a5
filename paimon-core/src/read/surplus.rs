//! Finds the rows that one of two streams has more often than the other.
//!
//! The streams are read side by side, and equal rows cancel as they meet. An edit keeps the order of
//! the rows that it leaves, so memory follows the size of the change.

use std::hash::{BuildHasher, RandomState};

use arrow::buffer::BooleanBuffer;
use arrow::row::{RowConverter, SortField};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use twox_hash::XxHash64;

use crate::error::Result;
use crate::types::columns::Batch;

/// With more rows than this awaiting their match, all rows count as changed, unless none is.
const MOST_UNMATCHED: usize = if cfg!(test) { 1 << 14 } else { 1 << 21 };

type Batches = BoxStream<'static, Result<Batch>>;
/// 128 bits of hash, which stand for a row.
type Digest = [u64; 2];

/// The rows of one stream that have no match in the other.
pub(crate) enum Surplus {
    None,
    These(Unmatched),
    All,
}

pub(crate) struct Unmatched {
    digester: Digester,
    counts: HashMap<Digest, u64>,
}

impl Surplus {
    pub(crate) async fn between(streams: [Batches; 2]) -> Result<[Self; 2]> {
        let (digester, mut streams) = (Digester::new(), streams.map(Some));
        let (mut rows, mut sums) = ([0; 2], [[0_u64; 2]; 2]);
        // How many more copies of a row the second stream has had than the first.
        let mut balances = Some(HashMap::<Digest, i64>::new());
        loop {
            let open = streams.iter_mut().enumerate().filter_map(|(at, s)| Some((at, s.as_mut()?)));
            let Some((side, stream)) = open.min_by_key(|(side, _)| rows[*side]) else { break };
            let Some(batch) = stream.try_next().await? else {
                streams[side] = None;
                continue;
            };
            rows[side] += batch.rows;
            for digest in digester.digests(&batch)? {
                sums[side] = [0, 1].map(|half| sums[side][half].wrapping_add(digest[half]));
                if let Some(balances) = &mut balances {
                    add(balances, digest, [-1, 1][side]);
                }
            }
            balances.take_if(|balances| balances.len() > MOST_UNMATCHED);
        }
        let Some(balances) = balances else {
            let is_reordered = rows[0] == rows[1] && sums[0] == sums[1];
            return Ok([(); 2].map(|()| if is_reordered { Self::None } else { Self::All }));
        };
        Ok([-1, 1].map(|sign| {
            let own = balances.iter().filter(|(_, balance)| balance.signum() == sign);
            let counts: HashMap<_, _> =
                own.map(|(row, count)| (*row, count.unsigned_abs())).collect();
            if counts.is_empty() { Self::None } else { Self::These(Unmatched { digester, counts }) }
        }))
    }
}

impl Unmatched {
    /// Picks them out of the same rows, read again. The first `width` columns are those that were
    /// compared, and the others are returned.
    pub(crate) fn select(mut self, batches: Batches, width: usize) -> Batches {
        let select = move |batch: Result<Batch>| {
            let mut compared = batch?;
            let wanted = Batch::new(compared.columns.split_off(width), compared.rows);
            let digests = self.digester.digests(&compared)?;
            wanted.filter(BooleanBuffer::collect_bool(digests.len(), |row| {
                let left = self.counts.get_mut(&digests[row]).filter(|left| **left > 0);
                left.map(|left| *left -= 1).is_some()
            }))
        };
        batches.map(select).boxed()
    }
}

fn add(balances: &mut HashMap<Digest, i64>, digest: Digest, step: i64) {
    match balances.entry(digest) {
        Entry::Occupied(balance) if balance.get() + step == 0 => drop(balance.remove()),
        balance => *balance.or_default() += step,
    }
}

#[derive(Clone, Copy)]
struct Digester {
    /// Random, so that no data can be made to collide.
    seeds: [u64; 2],
}

impl Digester {
    fn new() -> Self {
        let random = RandomState::new();
        Self { seeds: [0, 1].map(|half| random.hash_one(half)) }
    }

    fn digests(self, batch: &Batch) -> Result<Vec<Digest>> {
        let digest = |row: &[u8]| self.seeds.map(|seed| XxHash64::oneshot(seed, row));
        let fields = batch.columns.iter().map(|column| SortField::new(column.data_type().clone()));
        let rows = RowConverter::new(fields.collect())?.convert_columns(&batch.columns)?;
        Ok(rows.iter().map(|row| digest(row.as_ref())).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, AsArray, Int64Array};
    use arrow::datatypes::Int64Type;

    use super::*;
    use crate::runtime::block_on;

    fn stream(values: &[i64], copies: usize) -> Batches {
        let batch = |part: &[i64]| {
            let column: ArrayRef = Arc::new(Int64Array::from(part.to_vec()));
            Ok(Batch::new(vec![column; copies], part.len()))
        };
        futures::stream::iter(Vec::from_iter(values.chunks(8192).map(batch))).boxed()
    }

    fn surplus(sides: [&[i64]; 2]) -> [Surplus; 2] {
        block_on(Surplus::between(sides.map(|side| stream(side, 1)))).unwrap()
    }

    #[test]
    fn equal_rows_cancel_one_for_one() {
        let sides = [&[1, 1, 1, 2, 3][..], &[3, 1, 4, 4]];
        let expected = [&[1, 1, 2][..], &[4, 4]];
        for ((surplus, side), expected) in surplus(sides).into_iter().zip(sides).zip(expected) {
            let Surplus::These(rows) = surplus else { panic!("{side:?}") };
            let batch = block_on(rows.select(stream(side, 2), 1).try_next()).unwrap().unwrap();
            assert_eq!(batch.columns[0].as_primitive::<Int64Type>().values(), expected);
        }
    }

    #[test]
    fn past_the_limit_all_rows_have_changed_or_none() {
        let before = Vec::from_iter(0..MOST_UNMATCHED as i64 + 20_000);
        let mut after = Vec::from_iter(before.iter().rev().copied());
        assert!(matches!(surplus([&before, &after]), [Surplus::None, Surplus::None]));
        after[0] = -1;
        assert!(matches!(surplus([&before, &after]), [Surplus::All, Surplus::All]));
    }
}
