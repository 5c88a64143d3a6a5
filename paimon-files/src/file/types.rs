//! What the first pass says about each column's type and spelling.

use paimon_core::foreign::quoted;
use paimon_core::{Result, TypeKind};

use super::TextFile;
use crate::csv::HEADER_ADVICE;
use crate::profile::{Clues, Profile};
use crate::spelling::{Doubt, Evidence, Spelling};
use crate::{DateOrder, DecimalMark};

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];

impl TextFile {
    /// The type that holds every value of a column and loses nothing; `None` if it has no values.
    ///
    /// It fails if the values can be read in two ways. Text always holds them.
    pub(crate) fn guess(&self, column: usize, is_key: bool) -> Result<Option<TypeKind>> {
        // As a number, the key `3.10` would be `3.1`, whether that is in this file or in a later one.
        if is_key && self.columns.get_index(column).is_some_and(|(_, p)| p.has_fractions()) {
            return Ok(Some(TypeKind::STRING));
        }
        self.guessed(column).map_err(|error| self.blame(error))
    }

    /// Fails if the header itself is a doubtful guess, which matters when nothing confirms its names.
    pub(crate) fn confirm_header(&self) -> Result<()> {
        match self.layout {
            Some(layout)
                if layout.touches_title && self.columns.values().all(|c| c.clues.typed == 0) =>
            {
                let fault =
                    format!("may be the header, or the first row under it; {HEADER_ADVICE}");
                Err(self.blame(self.source.fault(layout.header, fault)))
            }
            _ => Ok(()),
        }
    }

    /// Fails if the first row is too unlike the others to guess types from all of them.
    pub(crate) fn confirm_first_row(&self) -> Result<()> {
        self.odd_first_row.clone().map_or(Ok(()), |fault| Err(self.blame(fault)))
    }

    fn guessed(&self, column: usize) -> Result<Option<TypeKind>> {
        let Some((name, profile)) = self.columns.get_index(column) else { return Ok(None) };
        let Clues { typed, words, first_word, mixed, .. } = &profile.clues;
        if let Some(place) = mixed {
            return Err(self.source.cell_fault(
                *place,
                name,
                "objects, arrays and plain values are mixed here",
            ));
        }
        if let Some(word) = first_word.as_ref().filter(|_| profile.is_text() && typed >= words) {
            let why =
                format!("{} is unlike the other values, so the column is text", quoted(&word.text));
            tracing::warn!("{}", self.blame(self.source.cell_fault(word.place, name, why)));
        }
        let Some(kind) = profile.kind(DecimalMark::Point) else { return Ok(None) };
        Ok(profile.kind(self.spelling(column, &kind)?.mark.unwrap_or(DecimalMark::Point)))
    }

    /// A doubt counts only if a value of `kind` depends on it.
    pub(super) fn spelling(&self, column: usize, kind: &TypeKind) -> Result<Spelling> {
        use TypeKind::*;
        let Some((name, profile)) = self.columns.get_index(column) else {
            return Ok(Spelling::default());
        };
        let explain = |doubt: Doubt, fix: &str| {
            let (value, why) = match doubt {
                Doubt::TwoReadings(value) => (value, "can be read in two ways".to_owned()),
                Doubt::Mixed(value, earlier) => {
                    let line = self.source.line(earlier.place);
                    (value, format!("is not written like {} on line {line}", quoted(&earlier.text)))
                }
            };
            let why = format!("{} {why}; give `paimon import` {fix}", quoted(&value.text));
            self.source.cell_fault(value.place, name, why)
        };
        let is_number = |kind: &TypeKind| {
            matches!(kind, TinyInt | SmallInt | Int | BigInt | Float | Double | Decimal(..))
        };
        let mark = match self.options.decimal_mark {
            None if contains(kind, &is_number) => {
                let reading = profile.clues.marks.reading(self.usual_mark(profile));
                MARKS[reading.map_err(|doubt| explain(doubt, "--decimal-mark point or comma"))?]
            }
            given => given.unwrap_or(DecimalMark::Point),
        };
        let is_moment = |kind: &TypeKind| matches!(kind, Date | Timestamp(_) | TimestampLtz(_));
        let order = match self.options.date_order {
            None if contains(kind, &is_moment) => {
                let usual = match self.needs(|clues| &clues.orders) {
                    [day_first, month_first] if day_first != month_first => {
                        Some(usize::from(month_first))
                    }
                    _ => None,
                };
                let reading = profile.clues.orders.reading(usual);
                Some(ORDERS[reading.map_err(|doubt| explain(doubt, "--date-order dmy or mdy"))?])
            }
            given => given,
        };
        Ok(Spelling { mark: Some(mark), order })
    }

    /// What the other columns and the delimiter suggest. Semicolons go with decimal commas.
    fn usual_mark(&self, profile: &Profile) -> Option<usize> {
        let delimiter = self.layout.map_or(b',', |layout| layout.delimiter);
        match self.needs(|clues| &clues.marks) {
            [true, false] => Some(0),
            [false, true] if delimiter != b',' => Some(1),
            [false, false] if delimiter != b';' && !profile.clues.marks.has_doubtful_comma => {
                Some(0)
            }
            _ => None,
        }
    }

    /// For each reading, whether a column that is not text needs it.
    fn needs(&self, evidence: impl Fn(&Clues) -> &Evidence) -> [bool; 2] {
        let typed = || self.columns.values().filter(|profile| !profile.is_text());
        [0, 1].map(|reading| typed().any(|profile| evidence(&profile.clues).needs()[reading]))
    }
}

fn contains(kind: &TypeKind, test: &impl Fn(&TypeKind) -> bool) -> bool {
    match kind {
        TypeKind::Array(element) | TypeKind::Multiset(element) => contains(&element.kind, test),
        TypeKind::Map(key, value) => contains(&key.kind, test) || contains(&value.kind, test),
        TypeKind::Row(fields) => fields.iter().any(|field| contains(&field.data_type.kind, test)),
        _ => test(kind),
    }
}
