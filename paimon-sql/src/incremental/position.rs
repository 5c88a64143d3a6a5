//! How far a table's rows have followed their sources. It is stored in the commit that holds them.

use paimon_core::Table;
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use crate::error::Result;

#[derive(Debug, Clone, Default)]
pub(crate) struct Position {
    /// A digest of the query.
    pub query: String,
    /// Each source's name, and its place.
    pub sources: Vec<(String, String)>,
    /// The consumer that keeps these places from expiring.
    pub reader: Option<String>,
    /// The table's snapshot before this commit, if it holds the query's rows and no others.
    pub alone_after: Option<i64>,
}

impl Position {
    /// `None` for any other text, such as that of a table which is only refreshed in full.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let value: Value = serde_json::from_str(text).ok()?;
        Some(Self {
            query: value["query"].as_str()?.to_owned(),
            sources: serde_json::from_value(value["sources"].clone()).ok()?,
            reader: value["reader"].as_str().map(str::to_owned),
            alone_after: value["alone-after"].as_i64(),
        })
    }

    pub(crate) fn to_text(&self) -> String {
        let Self { query, sources, reader, alone_after } = self;
        json!({"query": query, "sources": sources, "reader": reader, "alone-after": alone_after})
            .to_string()
    }
}

pub(crate) fn digest(text: &str) -> String {
    hex::encode(&Sha1::digest(text)[..8])
}

/// The consumer for the `job` that fills a table. It starts with `label`, for people to know it by.
pub(crate) async fn reader_name(table: &Table, label: &str, job: &str) -> Result<String> {
    let label = label.rsplit('/').next().unwrap_or_default();
    let label = label.replace(|c: char| !c.is_alphanumeric() && c != '.', "_");
    let label = String::from_iter(label.chars().take(48));
    Ok(format!("{label}-{}", digest(&format!("{} {job}", table.creation_time().await?))))
}
