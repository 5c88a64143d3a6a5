//! Which table each event goes to, as far as that is known. Those who convert ahead share it.

use std::collections::HashMap;
use std::sync::Arc;

use crate::events::target::Target;
use crate::sync::{SourceName, TableId};

#[derive(Clone, Default)]
pub(super) struct Routes {
    /// `None` if it is not taken. All shards of a table have the id of one of them.
    pub sources: HashMap<SourceName, Option<TableId>>,
    /// A table that is stopped has none.
    pub views: HashMap<TableId, Arc<View>>,
    /// The topics that are named after their one table.
    pub own_topics: HashMap<String, SourceName>,
}

pub(super) struct View {
    pub target: Arc<Target>,
    /// For each lane, the first offset that the table does not hold from earlier runs.
    pub lacks: Vec<i64>,
    /// Whether this run has told the lake its columns.
    pub is_declared: bool,
}

/// The name that Debezium has for a table, which also ends the name of its topic.
pub(super) fn collection(name: &SourceName) -> String {
    format!("{}.{}", name.schema.as_ref().unwrap_or(&name.database), name.table)
}

/// What comes before the table's name, if the topic is named after it.
pub(super) fn prefix_of<'a>(topic: &'a str, collection: &str) -> Option<&'a str> {
    topic.strip_suffix(collection).filter(|prefix| prefix.ends_with('.'))
}
