//! What the first pass learns about one column.

use indexmap::IndexMap;
use paimon_core::foreign::{Members, Text, json_elements, json_fault};
use paimon_core::{DataType, Field, TypeKind};

use crate::dates;
use crate::guess::Guess;
use crate::number::{self, DecimalMark};
use crate::spelling::{Evidence, Sighting};
use crate::text::Place;

/// Keeps recursion far from the end of the stack.
const MAX_NESTING: usize = 32;
/// With this many more words than other values, a column is text, and is looked at no further.
const PLAINLY_TEXT: u64 = 1000;

#[derive(Debug, Default)]
pub(crate) struct Profile {
    shape: Shape,
    pub clues: Clues,
}

/// They cover a nested column as a whole.
#[derive(Debug, Default)]
pub(crate) struct Clues {
    pub marks: Evidence,
    pub orders: Evidence,
    /// How many values are numbers, times or truth values.
    pub typed: u64,
    /// How many are none of these, and the first of them.
    pub words: u64,
    pub first_word: Option<Sighting>,
    /// The first row in which objects, arrays and plain values meet.
    pub mixed: Option<Place>,
}

/// What the values seen so far in one place have in common.
#[derive(Debug, Default)]
enum Shape {
    #[default]
    Unknown,
    /// Under each [`DecimalMark`].
    Scalar([Guess; 2]),
    Array(Box<Shape>),
    Object(IndexMap<String, Shape>),
}

impl Profile {
    pub(crate) fn add_text(&mut self, text: &str, place: Place) {
        self.shape.add(self.clues.look_at(text, place, true));
    }

    pub(crate) fn add_json(&mut self, json: &str, place: Place) -> Result<(), String> {
        self.shape.add_json(json, place, &mut self.clues, 0)
    }

    /// `None` if the column has no values.
    pub(crate) fn kind(&self, mark: DecimalMark) -> Option<TypeKind> {
        self.shape.kind(mark)
    }

    /// Whether it has numbers that are not whole, under the decimal mark that its values suggest.
    pub(crate) fn has_fractions(&self) -> bool {
        let mark = self.clues.marks.reading(Some(0)).unwrap_or(0);
        let has_them = |guess| matches!(guess, Guess::Double | Guess::Exact { fraction: 1.., .. });
        matches!(self.shape, Shape::Scalar(guesses) if has_them(guesses[mark]))
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self.shape, Shape::Scalar([Guess::Text, _]))
    }
}

/// What one value would be by itself.
pub(crate) fn guess(text: &str) -> Guess {
    Clues::default().look_at(text, 0, true)[0]
}

impl Clues {
    /// A JSON string may be a time, but it is no number or truth value: JSON has its own.
    fn look_at(&mut self, text: &str, place: Place, may_be_bare: bool) -> [Guess; 2] {
        let text = text.trim();
        if text.is_empty() {
            return [Guess::Nothing; 2];
        }
        let found = match self.words > self.typed + PLAINLY_TEXT {
            true => None,
            false => {
                self.bare(text, place).filter(|_| may_be_bare).or_else(|| self.moment(text, place))
            }
        };
        match found {
            Some([Guess::Text, _]) => {}
            Some(_) => self.typed += 1,
            None => {
                self.words += 1;
                self.first_word.get_or_insert_with(|| Sighting { place, text: text.to_owned() });
            }
        }
        found.unwrap_or([Guess::Text; 2])
    }

    fn bare(&mut self, text: &str, place: Place) -> Option<[Guess; 2]> {
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Some([Guess::of_number(text); 2]);
        }
        if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
            return Some([Guess::Boolean; 2]);
        }
        if number::is_special_float(text) {
            return Some([Guess::Double; 2]);
        }
        // It takes longer to fail as a number than to be read as a date.
        let is_in_date = |pair: &[u8]| matches!(pair, [b'0'..=b'9', b'-' | b'/' | b':']);
        if text.starts_with(char::is_alphabetic) || text.as_bytes().windows(2).any(is_in_date) {
            return None;
        }
        let readings =
            [DecimalMark::Point, DecimalMark::Comma].map(|mark| number::plain(text, mark));
        self.marks.note(&readings, text, place);
        let [point, comma] = readings.map(|plain| plain.as_deref().map(Guess::of_number));
        Some([point.or(comma)?, comma.or(point)?])
    }

    fn moment(&mut self, text: &str, place: Place) -> Option<[Guess; 2]> {
        let readings = dates::readings(text);
        self.orders.note(&readings, text, place);
        Some([Guess::of_moment(readings[0].or(readings[1])?); 2])
    }
}

impl Shape {
    /// Says whether plain values belong here.
    fn add(&mut self, found: [Guess; 2]) -> bool {
        match self {
            Self::Unknown => *self = Self::Scalar(found),
            Self::Scalar(known) => *known = [known[0].or(found[0]), known[1].or(found[1])],
            _ => return false,
        }
        true
    }

    fn add_json(
        &mut self,
        json: &str,
        place: Place,
        clues: &mut Clues,
        depth: usize,
    ) -> Result<(), String> {
        if depth > MAX_NESTING {
            return Err(format!("it is nested more than {MAX_NESTING} deep"));
        }
        let first = json.bytes().next().unwrap_or_default();
        match (&self, first) {
            (Self::Unknown, b'{') => *self = Self::Object(IndexMap::new()),
            (Self::Unknown, b'[') => *self = Self::Array(Box::default()),
            _ => {}
        }
        let belongs = match (self, first) {
            (_, b'n') => true,
            (Self::Object(shapes), b'{') => {
                let Members(members) = serde_json::from_str(json).map_err(|e| json_fault(&e))?;
                for (key, json) in members {
                    shapes.entry(key.into_owned()).or_default().add_json(
                        json,
                        place,
                        clues,
                        depth + 1,
                    )?;
                }
                true
            }
            (Self::Array(element), b'[') => {
                for json in json_elements(json).map_err(|error| json_fault(&error))? {
                    element.add_json(json, place, clues, depth + 1)?;
                }
                true
            }
            (_, b'{' | b'[') => false,
            (shape, b'"') => {
                let text = Text::of(json).ok_or("it has a broken escape")?;
                if matches!(&*text, "NaN" | "Infinity" | "-Infinity") {
                    shape.add([Guess::NotFinite; 2])
                } else {
                    // An empty string is a value, which only text keeps.
                    let found = clues.look_at(&text, place, false);
                    shape.add(if found[0] == Guess::Nothing { [Guess::Text; 2] } else { found })
                }
            }
            (shape, _) => {
                clues.typed += 1;
                let is_truth = matches!(first, b't' | b'f');
                shape.add([if is_truth { Guess::Boolean } else { Guess::of_number(json) }; 2])
            }
        };
        if !belongs {
            clues.mixed.get_or_insert(place);
        }
        Ok(())
    }

    fn kind(&self, mark: DecimalMark) -> Option<TypeKind> {
        let part = |shape: &Self| DataType::new(shape.kind(mark).unwrap_or(TypeKind::STRING));
        match self {
            Self::Unknown => None,
            Self::Scalar(guesses) => guesses[mark as usize].kind(),
            Self::Array(element) => Some(TypeKind::Array(Box::new(part(element)))),
            Self::Object(members) if members.is_empty() => Some(TypeKind::STRING),
            Self::Object(members) => Some(TypeKind::Row(
                members.iter().map(|(key, shape)| Field::new(key, part(shape))).collect(),
            )),
        }
    }
}
