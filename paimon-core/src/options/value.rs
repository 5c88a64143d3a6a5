//! The types of option values, in Java's spellings.

use std::collections::BTreeMap;
use std::time::Duration;

/// A type that an option's text is parsed into.
pub(crate) trait Value: Sized {
    /// What the option's accessor returns.
    type View<'a>
    where
        Self: 'a;

    /// What the text has to be, for messages and the manual.
    fn expected() -> String;

    fn parse(text: &str) -> Option<Self>;

    /// The value of an option that is absent and has no default.
    fn unset() -> Option<Self> {
        None
    }

    fn view(&self) -> Self::View<'_>;
}

/// An integer that Java holds in 32 bits.
#[derive(Debug, Clone)]
pub(crate) struct Int(i32);

/// A number of bytes.
#[derive(Debug, Clone)]
pub(crate) struct Size(u64);

/// A value for each of some levels of the LSM tree.
#[derive(Debug, Clone)]
pub(crate) struct PerLevel<T>(BTreeMap<i32, T>);

macro_rules! scalar {
    ($type:ty => $view:ty, $expected:literal, $parse:expr, $get:expr) => {
        impl Value for $type {
            type View<'a> = $view;

            fn expected() -> String {
                $expected.to_owned()
            }

            fn parse(text: &str) -> Option<Self> {
                $parse(text)
            }

            fn view(&self) -> Self::View<'_> {
                $get(self)
            }
        }
    };
}

scalar!(bool => bool, "true or false", |t: &str| number(&t.to_ascii_lowercase()), Clone::clone);
scalar!(i64 => i64, "an integer", number, Clone::clone);
scalar!(Int => i64, "a 32-bit integer", |t| number(t).map(Int), |int: &Int| int.0.into());
scalar!(f64 => f64, "a number", |t: &str| number(t.trim()), Clone::clone);
scalar!(Size => u64, "a size such as 64 mb", |t| size(t).map(Size), |size: &Size| size.0);
scalar!(Duration => Duration, "a duration such as 30 s", duration, Clone::clone);
scalar!(String => &'a str, "text", |t: &str| Some(t.to_owned()), String::as_str);

impl Value for Vec<String> {
    type View<'a> = Self;

    fn expected() -> String {
        "names, separated by commas".to_owned()
    }

    fn parse(text: &str) -> Option<Self> {
        Some(names(text))
    }

    fn unset() -> Option<Self> {
        Some(Self::new())
    }

    fn view(&self) -> Self {
        self.clone()
    }
}

impl<T: Value> Value for Option<T> {
    type View<'a>
        = Option<T::View<'a>>
    where
        T: 'a;

    fn expected() -> String {
        T::expected()
    }

    fn parse(text: &str) -> Option<Self> {
        T::parse(text).map(Some)
    }

    fn unset() -> Option<Self> {
        Some(None)
    }

    fn view(&self) -> Self::View<'_> {
        self.as_ref().map(T::view)
    }
}

impl<T: Value> Value for PerLevel<T> {
    type View<'a>
        = &'a BTreeMap<i32, T>
    where
        T: 'a;

    fn expected() -> String {
        format!("level:value pairs, separated by commas, each value being {}", T::expected())
    }

    fn parse(text: &str) -> Option<Self> {
        let entry = |pair: &String| {
            let (level, value) = pair.split_once(':')?;
            Some((number(level.trim())?, T::parse(value.trim())?))
        };
        names(text).iter().map(entry).collect::<Option<_>>().map(Self)
    }

    fn unset() -> Option<Self> {
        Some(Self(BTreeMap::new()))
    }

    fn view(&self) -> Self::View<'_> {
        &self.0
    }
}

pub(super) fn names(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

fn number<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

/// Splits "64 MB" into 64 and "mb".
fn quantity(text: &str) -> Option<(u64, String)> {
    let text = text.trim();
    let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((number::<i64>(digits)?.unsigned_abs(), unit.trim().to_lowercase()))
}

/// Bytes, from a size as options spell it: `64 mb`.
pub fn size(text: &str) -> Option<u64> {
    let (count, unit) = quantity(text)?;
    let shift = match unit.as_str() {
        "" | "b" | "bytes" => 0,
        "k" | "kb" | "kibibytes" => 10,
        "m" | "mb" | "mebibytes" => 20,
        "g" | "gb" | "gibibytes" => 30,
        "t" | "tb" | "tebibytes" => 40,
        _ => return None,
    };
    count.checked_mul(1 << shift).filter(|bytes| i64::try_from(*bytes).is_ok())
}

/// A duration as options spell it: `10 s`, `5min`.
pub fn duration(text: &str) -> Option<Duration> {
    let (count, unit) = quantity(text)?;
    let seconds = |per_unit: u64| {
        let total = count.checked_mul(per_unit).filter(|total| i64::try_from(*total).is_ok());
        total.map(Duration::from_secs)
    };
    match unit.as_str() {
        "d" | "day" | "days" => seconds(86_400),
        "h" | "hour" | "hours" => seconds(3_600),
        "m" | "min" | "minute" | "minutes" => seconds(60),
        "s" | "sec" | "secs" | "second" | "seconds" => seconds(1),
        "" | "ms" | "milli" | "millis" | "millisecond" | "milliseconds" => {
            Some(Duration::from_millis(count))
        }
        "µs" | "micro" | "micros" | "microsecond" | "microseconds" => {
            Some(Duration::from_micros(count))
        }
        "ns" | "nano" | "nanos" | "nanosecond" | "nanoseconds" => Some(Duration::from_nanos(count)),
        _ => None,
    }
}
