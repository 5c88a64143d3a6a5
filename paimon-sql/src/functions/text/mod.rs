//! Functions of text, patterns, hashes and JSON.

mod case;
mod cutting;
mod encodings;
mod hashes;
mod java_regex;
mod joining;
mod json;
pub(crate) mod like;
mod patterns;
mod rows;
mod searching;
mod stock;
mod urls;

use super::Declaration;

pub(super) const FUNCTIONS: &[&[Declaration]] = &[
    stock::FUNCTIONS,
    cutting::FUNCTIONS,
    joining::FUNCTIONS,
    searching::FUNCTIONS,
    like::FUNCTIONS,
    patterns::FUNCTIONS,
    hashes::FUNCTIONS,
    encodings::FUNCTIONS,
    urls::FUNCTIONS,
    json::reading::FUNCTIONS,
    json::writing::FUNCTIONS,
];
