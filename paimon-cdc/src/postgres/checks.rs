//! The settings and privileges that a sync needs, each with the statement that gives it.

use anyhow::{Context, Result, bail};
use indexmap::IndexSet;
use postgres_protocol::escape::{escape_identifier, escape_literal};
use serde::Deserialize;

use super::Server;
use super::catalog::Listed;
use super::connection::Connection;
use super::definition::Feed;

#[derive(Deserialize)]
struct Settings {
    wal_level: String,
    is_standby: bool,
    counts: bool,
    can_replicate: bool,
    can_publish: bool,
    slots: i64,
    other_slots: i64,
    senders: i64,
    other_senders: i64,
    waits_for_any: bool,
}

/// Fails with all that is missing.
pub(super) async fn check(
    connection: &mut Connection,
    server: &Server,
    tables: &[&Listed],
) -> Result<()> {
    let name = escape_literal(&server.name);
    let query = format!(
        "SELECT current_setting('wal_level') AS wal_level, pg_is_in_recovery() AS is_standby,
           current_setting('track_counts')::bool AS counts,
           rolsuper OR rolreplication OR EXISTS (SELECT FROM pg_roles r
             WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'USAGE')) AS can_replicate,
           has_database_privilege(current_database(), 'CREATE')
             OR EXISTS (SELECT FROM pg_publication WHERE pubname = {name}) AS can_publish,
           current_setting('max_replication_slots')::int AS slots,
           (SELECT count(*) FROM pg_replication_slots WHERE NOT starts_with(slot_name, {name})) AS other_slots,
           current_setting('max_wal_senders')::int AS senders,
           (SELECT count(*) FROM pg_stat_replication WHERE usename <> current_user) AS other_senders,
           current_setting('synchronous_standby_names') LIKE '%*%' AS waits_for_any
         FROM pg_roles WHERE rolname = current_user"
    );
    let settings: Settings =
        connection.rows(&query).await?.pop().context("the user has no role")?;
    if settings.is_standby {
        bail!("this server is a standby, where no publication can be created; follow its primary");
    }
    let (user, database) =
        (escape_identifier(&server.address.user), escape_identifier(&server.address.database));
    let restart = |setting: &str, value: String| {
        format!("ALTER SYSTEM SET {setting} = {value}; -- and restart the server")
    };
    // One of each reads the log, and one gives a copy its snapshot.
    let (slots, senders) = (settings.other_slots + 2, settings.other_senders + 2);
    let needs = [
        (settings.wal_level != "logical", restart("wal_level", "logical".into())),
        (settings.slots < slots, restart("max_replication_slots", slots.max(10).to_string())),
        (settings.senders < senders, restart("max_wal_senders", senders.max(10).to_string())),
        (!settings.counts, "ALTER SYSTEM SET track_counts = on; SELECT pg_reload_conf();".into()),
        (!settings.can_replicate, format!("ALTER ROLE {user} REPLICATION;")),
        (!settings.can_publish, format!("GRANT CREATE ON DATABASE {database} TO {user};")),
    ];
    let mut statements =
        IndexSet::<String>::from_iter(needs.into_iter().filter(|it| it.0).map(|it| it.1));
    for table in tables {
        statements.extend(table.needs(server)?);
    }
    if !statements.is_empty() {
        bail!(
            "PostgreSQL is not ready to be followed. As a superuser, run:\n  {}",
            Vec::from_iter(statements).join("\n  ")
        );
    }
    if settings.waits_for_any {
        tracing::warn!(
            "synchronous_standby_names has a *, so commits may wait for this job; name the standbys there"
        );
    }
    Ok(())
}

impl Listed {
    pub(super) fn warn_of_limits(&self, server: &Server) {
        let name = self.source_name(server);
        for column in self.unpublished(server) {
            tracing::warn!(
                "{name}: the generated column `{}` is not in the log, and is left out",
                column.name
            );
        }
        match self.feed(server) {
            Feed::Inserts => tracing::warn!(
                "{name} has no replica identity: its inserts are followed, and an update or a delete has it copied again"
            ),
            Feed::Nothing => {
                tracing::warn!("{name} is unlogged, so any change has it copied again")
            }
            Feed::Keys | Feed::WholeRows => {}
        }
    }

    /// The statements that must run before it can be followed.
    pub(super) fn needs(&self, server: &Server) -> Result<Vec<String>> {
        let (user, table) = (escape_identifier(&server.address.user), self.quoted());
        let (owner, schema) = (escape_identifier(&self.owner), escape_identifier(&self.schema));
        let feed = self.feed(server);
        let source = self.definition(server, None).source_table(false)?;
        let needs = [
            (!self.can_use_schema, format!("GRANT USAGE ON SCHEMA {schema} TO {user};")),
            (
                !self.is_ours && feed != Feed::Nothing && self.publications.is_empty(),
                format!(
                    "ALTER TABLE {table} OWNER TO {user}; -- only an owner can publish it; or: GRANT {owner} TO {user};"
                ),
            ),
            (!self.can_select, format!("GRANT SELECT ON {table} TO {user};")),
            (self.hides_rows, format!("ALTER ROLE {user} BYPASSRLS; -- row security hides rows")),
            (
                feed == Feed::Keys && server.request.leaves_key_of(&source),
                format!(
                    "ALTER TABLE {table} REPLICA IDENTITY FULL; -- and its partitions; --primary_keys needs whole old rows"
                ),
            ),
        ];
        Ok(needs.into_iter().filter(|it| it.0).map(|it| it.1).collect())
    }
}
