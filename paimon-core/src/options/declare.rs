//! Turns one declaration of an option into its parser, its accessor and its row in the manual.

use std::collections::BTreeMap;

use super::value::Value;
use crate::error::{Error, Result};

/// An honoured option.
pub(super) struct Declaration {
    /// The key, then the older keys that stand in for it.
    pub keys: &'static [&'static str],
    #[cfg(test)]
    pub default: Option<&'static str>,
    #[cfg(test)]
    pub expected: fn() -> String,
    #[cfg(test)]
    pub description: &'static str,
}

/// Parses the value of the first of `keys` that is set.
pub(super) fn read<T: Value>(
    map: &BTreeMap<String, String>,
    prefix: &str,
    keys: &[&str],
    default: Option<&str>,
) -> Result<T> {
    match keys.iter().find_map(|key| map.get_key_value(&format!("{prefix}{key}"))) {
        Some((key, text)) => T::parse(text).ok_or_else(|| {
            Error::invalid(format!("option '{key}' is '{text}', but must be {}", T::expected()))
        }),
        None => default
            .map_or_else(T::unset, T::parse)
            .ok_or_else(|| Error::internal(format!("option {keys:?} has no valid default"))),
    }
}

/// Declares `$settings`, and accessors on `$owner`, which keeps it in a field `settings`.
macro_rules! declare {
    (@default) => { None };
    (@default $text:literal) => { Some($text) };
    ($owner:ident, $settings:ident; $(
        $(#[doc = $doc:literal])+
        $name:ident: $type:ty = $($key:literal)|+ $(, default $default:literal)?;
    )+) => {
        #[derive(Debug, Clone)]
        pub(super) struct $settings {
            $($name: $type),+
        }

        impl $settings {
            pub(super) const DECLARATIONS: &[$crate::options::declare::Declaration] = &[$(
                $crate::options::declare::Declaration {
                    keys: &[$($key),+],
                    #[cfg(test)]
                    default: declare!(@default $($default)?),
                    #[cfg(test)]
                    expected: <$type as $crate::options::value::Value>::expected,
                    #[cfg(test)]
                    description: concat!($($doc),+),
                }
            ),+];

            pub(super) fn read(
                map: &std::collections::BTreeMap<String, String>,
                prefix: &str,
            ) -> $crate::error::Result<Self> {
                use $crate::options::declare::read;
                Ok(Self {
                    $($name: read(map, prefix, &[$($key),+], declare!(@default $($default)?))?),+
                })
            }
        }

        impl $owner {$(
            $(#[doc = $doc])+
            pub(crate) fn $name(&self) -> <$type as $crate::options::value::Value>::View<'_> {
                $crate::options::value::Value::view(&self.settings.$name)
            }
        )+}
    };
}

pub(super) use declare;
