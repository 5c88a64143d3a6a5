//! `sum(amount)` by `status`. The floor and this project share it, and it is made as cheap as it can
//! be, because what it costs both would hide the difference between them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::Float64Type;

pub(super) const COLUMNS: [&str; 2] = ["amount", "status"];
const SLOTS: usize = 256;

/// An open-addressed table from a status, as the string view that holds it inline, to its sum.
pub(super) struct Sums(Box<[(u128, f64); SLOTS]>);

impl Sums {
    pub(super) fn of<E>(batches: impl Iterator<Item = Result<RecordBatch, E>>) -> Result<Self>
    where
        anyhow::Error: From<E>,
    {
        let mut slots = Box::new([(0_u128, 0.0); SLOTS]);
        let mut used = 0;
        for batch in batches {
            let batch = batch?;
            let amounts =
                batch.column(0).as_primitive_opt::<Float64Type>().context("no amounts")?;
            let statuses = batch.column(1).as_string_view_opt().context("no statuses")?;
            ensure!(amounts.null_count() + statuses.null_count() == 0, "the workload has no nulls");
            for (&status, amount) in statuses.views().iter().zip(amounts.values()) {
                let mut slot = ((status as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as usize;
                while slots[slot].0 != status {
                    if slots[slot].0 == 0 {
                        used += 1;
                        ensure!(
                            used < SLOTS && status as u32 <= 12,
                            "the workload has a few short statuses"
                        );
                        slots[slot].0 = status;
                    } else {
                        slot = (slot + 1) % SLOTS;
                    }
                }
                slots[slot].1 += amount;
            }
        }
        Ok(Self(slots))
    }

    pub(super) fn total(parts: &[Self]) -> BTreeMap<String, f64> {
        let mut total = BTreeMap::new();
        for (view, sum) in parts.iter().flat_map(|part| part.0.iter()).filter(|slot| slot.0 != 0) {
            let status = &view.to_le_bytes()[4..4 + *view as u32 as usize];
            *total.entry(String::from_utf8_lossy(status).into_owned()).or_default() += sum;
        }
        total
    }
}
