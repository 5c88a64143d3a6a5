//! Refuses an upsert that would erase the columns that its rows lack.

use arrow::datatypes::Schema as ArrowSchema;

use super::write_projection;
use crate::error::{Error, Result};
use crate::metadata::Context;
use crate::options::MergeEngine;
use crate::types::columns::Batch;

/// `given` are the caller's columns, and `accepted` is what [`Input`](super::Input) made of them.
pub(super) fn refuse_erasure(
    context: &Context,
    given: &ArrowSchema,
    accepted: &Batch,
) -> Result<()> {
    let Context { schema, options, merger, layout, .. } = context;
    if !layout.has_key() || options.merge_engine() == MergeEngine::FirstRow {
        return Ok(());
    }
    let is_given = |at: usize| given.column_with_name(&schema.fields[at].name).is_some();
    let is_filled = |at: usize| is_given(at) || schema.fields[at].default_value.is_some();
    let is_erased = |at: &usize| {
        !is_given(*at) && merger.folder().is_none_or(|folder| folder.replaces(*at, is_filled))
    };
    let erased = (0..schema.fields.len()).filter(is_erased);
    let names = Vec::from_iter(erased.map(|at| format!("`{}`", schema.fields[at].name)));
    if names.is_empty() || write_projection(context).additions(accepted).count_set_bits() == 0 {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the rows lack its {} {}, whose stored values this upsert would erase; give every column, \
         or set `allow_missing_columns` to write nulls there",
        if names.len() == 1 { "column" } else { "columns" },
        names.join(", ")
    )))
}
