//! Which of the source's tables are taken, and what they are called in the lake.

use std::collections::BTreeMap;

use super::{SourceName, SyncRequest};
use crate::TablePattern;

impl SourceName {
    /// What tells the shards of a table apart.
    fn shard(&self) -> &str {
        self.schema.as_deref().unwrap_or(&self.database)
    }

    /// The ways to write it, the fullest first.
    pub(crate) fn spellings(&self) -> [String; 4] {
        let within = |outer: &str| format!("{outer}.{}", self.table);
        [self.to_string(), within(self.shard()), within(&self.database), self.table.clone()]
    }

    pub(super) fn entry_in<'a, T>(&self, map: &'a BTreeMap<String, T>) -> Option<&'a T> {
        self.spellings().iter().find_map(|name| map.get(name))
    }
}

impl SyncRequest {
    pub(crate) fn takes(&self, name: &SourceName) -> bool {
        let passes = |including: &Option<TablePattern>, excluding: &Option<_>, names: &[String]| {
            let matches = |pattern: &TablePattern| names.iter().any(|name| pattern.matches(name));
            including.as_ref().is_none_or(matches) && !excluding.as_ref().is_some_and(matches)
        };
        let outer = [name.database.clone(), name.shard().to_owned()];
        passes(&self.including_tables, &self.excluding_tables, &name.spellings())
            && passes(&self.including_dbs, &self.excluding_dbs, &outer)
    }

    pub(super) fn lake_name(&self, name: &SourceName) -> String {
        if let Some(given) = self.table.as_ref().or(name.entry_in(&self.table_mapping)) {
            return given.clone();
        }
        let affix = |by_shard: &BTreeMap<String, String>, general: &String| {
            by_shard.get(name.shard()).or(by_shard.get(&name.database)).unwrap_or(general).clone()
        };
        let prefix = affix(&self.table_prefix_db, &self.table_prefix);
        let suffix = affix(&self.table_suffix_db, &self.table_suffix);
        let is_plain = name.schema.as_deref().is_none_or(|schema| schema == "public");
        let own = match self.merge_shards.unwrap_or(is_plain) || name.shard().is_empty() {
            true => name.table.clone(),
            false => format!("{}_{}", name.shard(), name.table),
        };
        // A `$` would name a system table, and the others a folder or a database.
        format!("{prefix}{}{suffix}", own.replace(['$', '/', '\\', '.'], "_"))
    }

    /// Whether two tables that get one name were meant to, and did not just collide.
    pub(super) fn merges(&self, one: &SourceName, other: &SourceName) -> bool {
        self.table.is_some()
            || [one, other].iter().any(|name| name.entry_in(&self.table_mapping).is_some())
            || one.table == other.table
    }
}
