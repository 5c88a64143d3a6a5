//! `listagg`.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray, StringViewBuilder};
use hashbrown::HashSet;

use super::plan::Column;
use super::script::{Next, Reducer, Script};
use crate::error::Result;

#[derive(Debug)]
pub(super) struct ListAgg {
    pub delimiter: String,
    pub distinct: bool,
}

pub(super) fn fold(
    rule: &ListAgg,
    column: &Column,
    array: &ArrayRef,
    script: &Script,
) -> Result<ArrayRef> {
    let mut results = StringViewBuilder::with_capacity(script.groups());
    script.replay(column, Joiner { rule, array: array.as_string_view() }, |text| {
        match text {
            Some(text) => results.try_append_value(text)?,
            None => results.append_null(),
        }
        Ok(())
    })?;
    Ok(Arc::new(results.finish()))
}

struct Joiner<'a> {
    rule: &'a ListAgg,
    array: &'a StringViewArray,
}

impl<'a> Reducer for Joiner<'a> {
    type State = Cow<'a, str>;

    fn value(&self, row: usize) -> Option<Self::State> {
        self.array.is_valid(row).then(|| self.array.value(row).into())
    }

    fn add(&mut self, old: Option<Self::State>, new: Option<Self::State>) -> Next<Self> {
        let Some(new) = new.filter(|text| !is_blank(text)) else { return Ok(old) };
        let Some(mut joined) = old.filter(|text| !is_blank(text)) else { return Ok(Some(new)) };
        let delimiter = self.rule.delimiter.as_str();
        if !self.rule.distinct {
            joined.to_mut().extend([delimiter, &new]);
            return Ok(Some(joined));
        }
        let separator = if delimiter.is_empty() { " " } else { delimiter };
        let mut seen: HashSet<&str> = joined.split(separator).collect();
        let unseen = new.split(separator).filter(|token| !is_blank(token) && seen.insert(token));
        let tail: String = unseen.flat_map(|token| [delimiter, token]).collect();
        drop(seen);
        joined.to_mut().push_str(&tail);
        Ok(Some(joined))
    }
}

/// By Java's idea of white space, which leaves out the non-breaking kinds.
fn is_blank(text: &str) -> bool {
    text.chars().all(|c| match c {
        '\u{1c}'..='\u{1f}' => true,
        '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}' => false,
        _ => c.is_whitespace(),
    })
}
