//! Decides what `1.234` and `01/02/2026` mean, from the values that have only one reading.

use crate::text::Place;
use crate::{DateOrder, DecimalMark};

/// How one column is written. The default is a program's way, which leaves no choice.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Spelling {
    pub mark: Option<DecimalMark>,
    pub order: Option<DateOrder>,
}

impl Spelling {
    pub(crate) fn of_json_numbers(self) -> Self {
        Self { mark: self.mark.map(|_| DecimalMark::Point), ..self }
    }
}

/// A value that a message can point to.
#[derive(Debug, Clone)]
pub(crate) struct Sighting {
    pub place: Place,
    pub text: String,
}

/// What a column's values say about which of two readings is meant.
#[derive(Debug, Default)]
pub(crate) struct Evidence {
    /// The first value that has only this reading.
    only: [Option<Sighting>; 2],
    /// The first that has both, and differs between them.
    either: Option<Sighting>,
    /// Whether such a value has a comma.
    pub has_doubtful_comma: bool,
}

pub(crate) enum Doubt<'a> {
    TwoReadings(&'a Sighting),
    /// A value, and an earlier one that is written the other way.
    Mixed(&'a Sighting, &'a Sighting),
}

impl Evidence {
    pub(crate) fn note<T: PartialEq>(
        &mut self,
        readings: &[Option<T>; 2],
        text: &str,
        place: Place,
    ) {
        let first = match readings {
            [Some(_), None] => &mut self.only[0],
            [None, Some(_)] => &mut self.only[1],
            [one, other] if one != other => {
                self.has_doubtful_comma |= text.contains(',');
                &mut self.either
            }
            _ => return,
        };
        first.get_or_insert_with(|| Sighting { place, text: text.to_owned() });
    }

    /// For each reading, whether some value needs it.
    pub(crate) fn needs(&self) -> [bool; 2] {
        self.only.each_ref().map(Option::is_some)
    }

    /// The position of the reading that is meant. `usual` settles it if no value does.
    pub(crate) fn reading(&self, usual: Option<usize>) -> Result<usize, Doubt<'_>> {
        match (&self.only, &self.either) {
            ([Some(one), Some(other)], _) if one.place > other.place => {
                Err(Doubt::Mixed(one, other))
            }
            ([Some(one), Some(other)], _) => Err(Doubt::Mixed(other, one)),
            ([None, Some(_)], _) => Ok(1),
            ([Some(_), None], _) | (_, None) => Ok(0),
            (_, Some(value)) => usual.ok_or(Doubt::TwoReadings(value)),
        }
    }
}
