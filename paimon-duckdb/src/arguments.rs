//! The arguments of a table function, and the options of `COPY` and `ATTACH`, by name.

use std::collections::BTreeMap;

use paimon_core::{Literal, Result, Version};

use crate::bridge::ffi::{Argument, Arguments, Pair};
use crate::invalid;

pub(crate) type Options = BTreeMap<String, String>;

pub(crate) fn options_of(pairs: &[Pair]) -> Options {
    pairs.iter().map(|pair| (pair.key.clone(), pair.value.clone())).collect()
}

pub(crate) fn pairs_of(options: Options) -> Vec<Pair> {
    options.into_iter().map(|(key, value)| Pair { key, value }).collect()
}

impl Arguments {
    fn find(&self, name: &str) -> Option<&Argument> {
        self.declared.iter().find(|argument| argument.name == name)
    }

    pub(crate) fn constant(&self, name: &str) -> Option<Literal> {
        Some(self.find(name)?.constant.literal())
    }

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        self.find(name)?.constant.text()
    }

    pub(crate) fn required_text(&self, name: &str) -> Result<String> {
        self.text(name).ok_or_else(|| invalid(format!("the argument `{name}` is NULL")))
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.constant(name) == Some(Literal::Boolean(true))
    }

    pub(crate) fn names(&self, name: &str) -> Option<Vec<String>> {
        Some(self.find(name)?.names.clone())
    }

    pub(crate) fn options(&self, name: &str) -> Option<Options> {
        Some(options_of(&self.find(name)?.options))
    }

    pub(crate) fn version(&self) -> Version {
        let mut version = Version::default();
        if let Some(Literal::Int(snapshot)) = self.constant("snapshot") {
            version.snapshot = Some(snapshot);
        }
        (version.tag, version.branch) = (self.text("tag"), self.text("branch"));
        version.timestamp = self.constant("timestamp");
        version
    }
}
