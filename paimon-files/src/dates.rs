//! The ways in which people write a date. A year has four digits.

use std::sync::LazyLock;

use chrono::{Datelike, NaiveDate};
use paimon_core::foreign::{DatePattern, Moment};

/// The years 0 to 9999, in days since 1970.
pub(crate) const DAYS: std::ops::Range<i32> = -719_528..2_932_897;

/// How to read `01/02/2026`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    /// As the first of February.
    DayFirst,
    /// As the second of January.
    MonthFirst,
}

/// One way to write a date.
struct Way {
    start: Start,
    /// The order that it is evidence of.
    order: Option<DateOrder>,
    pattern: DatePattern,
}

/// Whether a date starts with its year, and the first byte of its first separator. Only the ways
/// that start as a text does are tried on it.
type Start = (bool, u8);

/// Besides ISO's. Where two fit a text, the first is taken.
static WAYS: LazyLock<Vec<Way>> = LazyLock::new(|| {
    let mut ways = Vec::new();
    let mut add = |pattern: &str, order| {
        let start = (pattern.starts_with("%Y"), pattern.as_bytes()[2]);
        ways.push(Way { start, order, pattern: DatePattern::new(pattern) });
    };
    // Where dates have dots, the day comes first.
    for pattern in ["%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y"] {
        add(pattern, Some(DateOrder::DayFirst));
    }
    for pattern in ["%m/%d/%Y", "%m-%d-%Y"] {
        add(pattern, Some(DateOrder::MonthFirst));
    }
    for pattern in ["%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%Y年%m月%d"] {
        add(pattern, None);
    }
    for one in [" ", "-", "/", ". ", "."] {
        add(&format!("%Y{one}%B{one}%d"), None);
        for other in [one, ",", " "] {
            add(&format!("%d{one}%B{other}%Y"), None);
            add(&format!("%B{one}%d{other}%Y"), None);
        }
    }
    ways
});

/// What the text means with the day first, and with the month first.
pub(crate) fn readings(text: &str) -> [Option<Moment>; 2] {
    let found = by_pattern(text);
    // chrono knows a month only by its whole name or by three letters.
    let short = |name: &&str| found == [None; 2] && text.contains(name);
    let september = ["Sept", "sept", "SEPT"].into_iter().find(short);
    september.map_or(found, |name| by_pattern(&text.replacen(name, "Sep", 1)))
}

fn by_pattern(text: &str) -> [Option<Moment>; 2] {
    let Some(first) = text.bytes().position(|byte| !byte.is_ascii_alphanumeric()) else {
        return [None; 2];
    };
    let has_year_first = first == 4 && text.as_bytes()[0].is_ascii_digit();
    let start = (has_year_first, text.as_bytes()[first]);
    if start == (true, b'-')
        && let Some(moment) = Moment::parse(text)
    {
        return [Some(moment); 2];
    }
    let mut ways = WAYS.iter().filter(|way| way.start == start);
    let found = ways.find_map(|way| Some((way.order, way.pattern.parse(text)?)));
    match found.filter(|(_, moment)| DAYS.contains(&moment.days)) {
        Some((None, moment)) => [Some(moment); 2],
        Some((Some(DateOrder::MonthFirst), moment)) => [None, Some(moment)],
        Some((_, moment)) if start.1 == b'.' => [Some(moment), None],
        Some((_, moment)) => [Some(moment), swapped(moment)],
        None => [None; 2],
    }
}

/// With the day taken for the month, and the month for the day.
fn swapped(moment: Moment) -> Option<Moment> {
    let date = NaiveDate::from_epoch_days(moment.days)?;
    let other = NaiveDate::from_ymd_opt(date.year(), date.day(), date.month())?;
    Some(Moment { days: other.to_epoch_days(), ..moment })
}
