//! The arguments of a table function and the options of a `COPY`, as Rust values.

use std::collections::BTreeMap;

use paimon_core::{Literal, Result};

use crate::invalid;

pub(crate) type Options = BTreeMap<String, String>;

/// What a parameter takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    /// Text in which a leading `~` is the home folder.
    Path,
    Integer,
    Flag,
    /// A list of names, or one text with commas between them.
    Names,
    /// A map or a struct.
    Options,
    /// Any constant. A date or a timestamp is read in the connection's zone, and arrives in UTC.
    Constant,
    /// As [`Kind::Constant`], and text is a timestamp.
    Moment,
}

pub(crate) enum Argument {
    Constant(Literal),
    Names(Vec<String>),
    Options(Options),
}

/// A null is the same as no argument.
#[derive(Default)]
pub(crate) struct Arguments {
    pub(crate) declared: BTreeMap<&'static str, Argument>,
    /// What a function takes beyond its declared parameters, with names where they were given.
    pub(crate) rest: Vec<(Option<String>, Literal)>,
}

impl Arguments {
    pub(crate) fn constant(&self, name: &str) -> Option<&Literal> {
        match self.declared.get(name) {
            Some(Argument::Constant(value)) => Some(value),
            _ => None,
        }
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        match self.constant(name) {
            Some(Literal::String(text)) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn required_text(&self, name: &str) -> Result<&str> {
        self.text(name).ok_or_else(|| invalid(format!("the argument `{name}` is NULL")))
    }

    pub(crate) fn integer(&self, name: &str) -> Option<i64> {
        match self.constant(name) {
            Some(Literal::Int(value)) => Some(*value),
            _ => None,
        }
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.constant(name) == Some(&Literal::Boolean(true))
    }

    pub(crate) fn names(&self, name: &str) -> Vec<String> {
        match self.declared.get(name) {
            Some(Argument::Names(names)) => names.clone(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn options(&self, name: &str) -> Option<&Options> {
        match self.declared.get(name) {
            Some(Argument::Options(options)) => Some(options),
            _ => None,
        }
    }
}
