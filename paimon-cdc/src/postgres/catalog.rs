//! What PostgreSQL's catalog says of its tables.

use anyhow::Result;
use postgres_protocol::escape::{escape_identifier, escape_literal};
use serde::{Deserialize, Deserializer};

use super::Server;
use super::connection::Connection;
use super::definition::{Column, Definition, Feed};
use super::types::Form;
use crate::sync::SourceName;

#[derive(Clone, Deserialize)]
pub(super) struct Listed {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    comment: Option<String>,
    pub is_partition: bool,
    pub is_partitioned: bool,
    width: u16,
    pub owner: String,
    pub is_ours: bool,
    pub can_select: bool,
    pub can_use_schema: bool,
    pub hides_rows: bool,
    /// The letter of its `REPLICA IDENTITY`.
    identity: char,
    #[serde(deserialize_with = "or_empty")]
    key: Vec<u16>,
    has_usable_key: bool,
    /// Those of the job that have it, each with the id of that membership.
    #[serde(deserialize_with = "or_empty")]
    pub publications: Vec<(String, u32)>,
    /// The server's count of its updates and deletes, with the times that counts were reset.
    changes: String,
    inserts: i64,
    #[serde(deserialize_with = "or_empty")]
    pub parts: Vec<Part>,
    #[serde(deserialize_with = "or_empty")]
    pub columns: Vec<ListedColumn>,
}

/// A table that holds rows: the table itself, or a partition.
#[derive(Clone, Deserialize)]
pub(super) struct Part {
    pub oid: u32,
    pub file: u32,
    identity: char,
    is_logged: bool,
    pub is_foreign: bool,
    pub rows: u64,
    /// Whether it has been a partition since it was empty.
    pub was_created_in_place: bool,
}

#[derive(Clone, Deserialize)]
pub(super) struct ListedColumn {
    pub number: u16,
    pub name: String,
    comment: Option<String>,
    type_oid: u32,
    modifier: i32,
    not_null: bool,
    /// `s` if it is stored, and `v` if it is virtual.
    generated: String,
    version: u32,
    /// Whether rows that are older than it read as its default.
    pub has_old_default: bool,
    pub base: u32,
    pub base_modifier: i32,
    pub is_array: bool,
    /// False for arrays that have no form but their text.
    pub is_plain: bool,
    #[serde(deserialize_with = "or_empty")]
    pub labels: Vec<String>,
}

fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(json: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(json).map(Option::unwrap_or_default)
}

/// All tables, or only those of some ids.
pub(super) async fn list(
    connection: &mut Connection,
    server: &Server,
    only: Option<&[u32]>,
) -> Result<Vec<Listed>> {
    let condition = only.map_or("true".into(), |oids| format!("c.oid = ANY ({})", oid_array(oids)));
    let query = include_str!("catalog.sql").replace("$1", &escape_literal(&server.name));
    connection.rows(&query.replace("$2", &condition)).await
}

/// A text that differs after any DDL, and after any write that the log would not tell of.
pub(super) async fn digest(
    connection: &mut Connection,
    tables: &[Listed],
    server: &Server,
) -> Result<String> {
    let parts = |feeds: &[Feed]| {
        let tables = tables.iter().filter(|table| feeds.contains(&table.feed(server)));
        oid_array(&Vec::from_iter(tables.flat_map(|table| &table.parts).map(|part| part.oid)))
    };
    let versions =
        |rows: &str| format!("(SELECT count(*) || ' ' || sum(xmin::text::int8) FROM {rows})");
    let tables =
        "pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'c') AND relpersistence <> 't'";
    let catalogs = [
        tables,
        &format!("pg_attribute WHERE attnum > 0 AND attrelid IN (SELECT oid FROM {tables})"),
        &format!("pg_index WHERE indrelid IN (SELECT oid FROM {tables})"),
        "pg_namespace",
        "pg_enum",
        "pg_publication_rel",
    ];
    let query = format!(
        "SELECT concat_ws(',', {}, \
           (SELECT sum(pg_stat_get_tuples_updated(t) + pg_stat_get_tuples_deleted(t)) FROM unnest({}) t), \
           (SELECT sum(pg_stat_get_tuples_inserted(t)) FROM unnest({}) t))",
        catalogs.map(versions).join(", "),
        parts(&[Feed::Inserts, Feed::Nothing]),
        parts(&[Feed::Nothing])
    );
    connection.value(&query).await
}

pub(super) fn oid_array(oids: &[u32]) -> String {
    format!("'{{{}}}'::oid[]", Vec::from_iter(oids.iter().map(u32::to_string)).join(","))
}

/// Tells whether the first `count` labels of an enum have stayed the same.
pub(super) fn checksum(labels: &[String], count: usize) -> u32 {
    crc32fast::hash(labels[..count.min(labels.len())].join("\0").as_bytes())
}

impl Listed {
    pub(super) fn source_name(&self, server: &Server) -> SourceName {
        SourceName {
            database: server.address.database.clone(),
            schema: Some(self.schema.clone()),
            table: self.name.clone(),
        }
    }

    /// As a statement names it.
    pub(super) fn quoted(&self) -> String {
        format!("{}.{}", escape_identifier(&self.schema), escape_identifier(&self.name))
    }

    /// The generated columns that the log leaves out.
    pub(super) fn unpublished(&self, server: &Server) -> impl Iterator<Item = &ListedColumn> {
        self.columns.iter().filter(|column| !column.is_published(server))
    }

    fn key(&self, server: &Server) -> &[u16] {
        let is_whole = self.unpublished(server).all(|column| !self.key.contains(&column.number));
        if is_whole { &self.key } else { &[] }
    }

    /// The most that the log can be asked for without making any statement fail.
    pub(super) fn feed(&self, server: &Server) -> Feed {
        let all_are = |letters: &str| {
            letters.contains(self.identity)
                && self.parts.iter().all(|part| letters.contains(part.identity))
        };
        let has_key = self.has_usable_key && !self.key(server).is_empty();
        // A partition that is created later has only the key as its identity.
        let is_keyless = self.key.is_empty() && !self.is_partitioned;
        // Since release 18, an identity must not have a column that is not published.
        let can_be_full = server.version < 18 || self.unpublished(server).next().is_none();
        if self.parts.iter().any(|part| !part.is_logged) {
            Feed::Nothing
        } else if all_are("f") && can_be_full && (has_key || is_keyless) {
            Feed::WholeRows
        } else if has_key
            && (all_are("d")
                || all_are("df") && can_be_full
                || all_are("i") && !self.is_partitioned)
        {
            Feed::Keys
        } else {
            Feed::Inserts
        }
    }

    /// A column that `earlier` has as text stays so.
    pub(super) fn definition(&self, server: &Server, earlier: Option<&Definition>) -> Definition {
        let column = |listed: &ListedColumn| {
            let is_same = |known: &&Column| {
                known.number == listed.number && known.type_oid == listed.type_oid
            };
            Column {
                number: listed.number,
                name: listed.name.clone(),
                type_oid: listed.type_oid,
                modifier: listed.modifier,
                not_null: listed.not_null,
                version: listed.version,
                labels: (listed.labels.len(), checksum(&listed.labels, usize::MAX)),
                form: Form::of(listed),
                is_text: earlier
                    .and_then(|it| it.columns.iter().find(is_same))
                    .is_some_and(|it| it.is_text),
                comment: listed.comment.clone(),
            }
        };
        let feed = self.feed(server);
        Definition {
            system: server.system.clone(),
            oid: self.oid,
            feed,
            membership: self.publications.iter().map(|(_, id)| *id).collect(),
            unlogged_writes: match feed {
                Feed::Keys | Feed::WholeRows => String::new(),
                Feed::Inserts => self.changes.clone(),
                Feed::Nothing => format!("{} {}", self.changes, self.inserts),
            },
            files: self.parts.iter().map(|part| (part.oid, part.file)).collect(),
            width: self.width,
            key: self.key(server).to_vec(),
            columns: self.columns.iter().filter(|it| it.is_published(server)).map(column).collect(),
            comment: self.comment.clone(),
        }
    }
}

impl ListedColumn {
    fn is_published(&self, server: &Server) -> bool {
        self.generated.is_empty() || self.generated == "s" && server.version >= 18
    }
}
