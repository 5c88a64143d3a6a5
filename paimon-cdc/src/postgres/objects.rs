//! What a job keeps in the source: a slot, two publications, and a guard if its user may create one.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;

use super::Server;
use super::catalog::Listed;
use super::connection::Connection;
use super::definition::Feed;
use super::login::Purpose;
use super::wire::{Lsn, Refusal};
use crate::sync::outage;

/// A killed run's sessions take a moment to end.
const CLAIM_TRIES: u32 = 50;
const CLAIM_PAUSE: Duration = Duration::from_millis(100);

const QUIET: &str = "paimon sync: no changes from ";

#[derive(Deserialize)]
pub(super) struct Objects {
    has_slot: bool,
    /// `None` if the slot is missing, or has lost its log.
    confirmed: Option<String>,
    /// The comment of [`Server::vouch`].
    comment: Option<String>,
    publications: Vec<String>,
    /// Whether both publications are as they were created.
    are_whole: bool,
    has_guard: bool,
    is_superuser: bool,
}

impl Server {
    /// Makes this session the job's only one, and says whether it had to wait for another.
    pub(super) async fn claim(&self, connection: &mut Connection) -> Result<bool> {
        let name = &self.name;
        let query = format!(
            "SELECT pg_try_advisory_lock(hashtextextended('{name}', 0)) \
             AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '{name}' AND active)"
        );
        for tries in 0..CLAIM_TRIES {
            if connection.value(&query).await? == "t" {
                return Ok(tries > 0);
            }
            tokio::time::sleep(CLAIM_PAUSE).await;
        }
        Err(outage(anyhow!(
            "another copy of this job is running, and has the slot {name}; a job with other tables needs a --name"
        )))
    }

    pub(super) async fn objects(&self, connection: &mut Connection) -> Result<Objects> {
        let name = &self.name;
        let slot = format!("pg_replication_slots s WHERE slot_name = '{name}'");
        let publications = format!("pg_publication WHERE pubname IN ('{name}', '{name}_inserts')");
        let query = format!(
            "SELECT EXISTS (SELECT FROM {slot}) AS has_slot,
               (SELECT confirmed_flush_lsn FROM {slot} AND wal_status <> 'lost' AND plugin = 'pgoutput'
                  AND to_json(s) ->> 'invalidation_reason' IS NULL) AS confirmed,
               (SELECT obj_description(oid, 'pg_publication') FROM {publications} AND pubname = '{name}') AS comment,
               ARRAY(SELECT pubname FROM {publications} ORDER BY 1) AS publications,
               (SELECT count(*) = 2 FROM {publications} AND pubinsert AND pubtruncate AND pubviaroot
                  AND pubupdate = pubdelete AND pubupdate = (pubname = '{name}')) AS are_whole,
               EXISTS (SELECT FROM pg_event_trigger WHERE evtname = '{name}') AS has_guard,
               current_setting('is_superuser')::bool AS is_superuser"
        );
        connection.rows(&query).await?.pop().context("PostgreSQL gave no answer")
    }

    /// Makes all anew, and gives where the slot starts.
    pub(super) async fn create(
        &self,
        connection: &mut Connection,
        objects: &Objects,
    ) -> Result<Lsn> {
        self.remove(connection, objects).await?;
        let name = &self.name;
        let generated =
            if self.version >= 18 { ", publish_generated_columns = stored" } else { "" };
        let shared = format!("publish_via_partition_root = true{generated}");
        let mut statements = format!(
            "CREATE PUBLICATION {name} WITH ({shared});
             CREATE PUBLICATION {name}_inserts WITH (publish = 'insert, truncate', {shared});"
        );
        if objects.is_superuser {
            statements += &include_str!("guard.sql").replace("$1", name);
        }
        connection.run(&statements).await?;
        let mut replication = self.address.connect(Purpose::Replication).await?;
        let (start, _) =
            create_slot(&mut replication, &format!("{name} LOGICAL pgoutput NOEXPORT_SNAPSHOT"))
                .await?;
        replication.close().await;
        Ok(start)
    }

    /// Notes that a stretch of the log has no change for the lake, so that the slot may pass it
    /// without a commit. Any other slot that is ahead of the lake has skipped changes. Gives where
    /// the log ends after this note.
    pub(super) async fn vouch(
        &self,
        connection: &mut Connection,
        from: Lsn,
        to: Lsn,
    ) -> Result<Lsn> {
        let statements = format!(
            "BEGIN; SET LOCAL synchronous_commit = local; COMMENT ON PUBLICATION {} IS '{QUIET}{from} to {to}'; \
             COMMIT; SELECT pg_current_wal_flush_lsn()",
            self.name
        );
        connection.value(&statements).await.map_err(outage)?.parse()
    }

    /// Names what it has dropped.
    pub(super) async fn remove(
        &self,
        connection: &mut Connection,
        objects: &Objects,
    ) -> Result<Vec<String>> {
        let (name, mut removed) = (&self.name, Vec::new());
        if objects.has_slot {
            connection.run(&format!("SELECT pg_drop_replication_slot('{name}')")).await?;
            removed.push(format!("the slot {name}"));
        }
        for publication in &objects.publications {
            connection.run(&format!("DROP PUBLICATION {publication}")).await?;
            removed.push(format!("the publication {publication}"));
        }
        if objects.has_guard {
            connection.run(&format!("DROP SCHEMA {name} CASCADE")).await?;
            removed.push(format!("the event trigger and the schema {name}"));
        }
        Ok(removed)
    }

    /// Puts a table in the publication that suits it, or in none. Says whether that was a change.
    pub(super) async fn publish(
        &self,
        connection: &mut Connection,
        table: &Listed,
        is_taken: bool,
    ) -> Result<bool> {
        let wanted = match table.feed(self) {
            Feed::Keys | Feed::WholeRows if is_taken => Some(self.name.clone()),
            Feed::Inserts if is_taken => Some(format!("{}_inserts", self.name)),
            _ => None,
        };
        let current = Vec::from_iter(table.publications.iter().map(|(name, _)| name));
        if current == Vec::from_iter(&wanted) {
            return Ok(false);
        }
        let wanted = wanted.filter(|_| table.is_ours && table.can_use_schema);
        if wanted.is_none() && current.is_empty() {
            return Ok(false);
        }
        let change = |name: &String, verb| {
            format!("ALTER PUBLICATION {name} {verb} TABLE ONLY {};", table.quoted())
        };
        let changes = current
            .iter()
            .map(|name| change(name, "DROP"))
            .chain(wanted.iter().map(|name| change(name, "ADD")));
        // Its lock stops no reader or writer, but it may have to wait for a VACUUM or for DDL.
        match connection
            .run(&format!("SET LOCAL lock_timeout = '10s'; {}", String::from_iter(changes)))
            .await
        {
            Err(error) if !Refusal::is_of_name(&error) => {
                Err(outage(error.context(format!("cannot publish {}", table.quoted()))))
            }
            _ => Ok(true),
        }
    }
}

impl Objects {
    /// What is wrong if the log cannot be read on from the lake's `newest` position.
    pub(super) fn loss(&self, newest: Lsn, end_of_log: Lsn) -> Result<Option<&'static str>> {
        Ok(match self.confirmed.as_deref().map(str::parse::<Lsn>).transpose()? {
            None if self.has_slot => Some("has lost the log that it kept"),
            None => Some("is gone"),
            Some(_) if !self.are_whole => Some("has lost its publications"),
            Some(confirmed) if confirmed > self.quiet_after(newest) => {
                Some("is further on than the lake")
            }
            Some(_) if newest > end_of_log => {
                Some("is on a server whose log ends before the lake's position")
            }
            Some(_) => None,
        })
    }

    /// How far the log is known to have no change after `position`.
    fn quiet_after(&self, position: Lsn) -> Lsn {
        let stretch = || {
            let (from, to) = self.comment.as_ref()?.strip_prefix(QUIET)?.split_once(" to ")?;
            from.parse::<Lsn>().ok().filter(|from| *from <= position).and(to.parse::<Lsn>().ok())
        };
        stretch().unwrap_or_default().max(position)
    }

    pub(super) fn confirmed(&self) -> Result<Lsn> {
        self.confirmed.as_deref().map_or(Ok(Lsn::default()), str::parse)
    }
}

/// Gives where the slot starts, and the name of the snapshot at that place.
pub(super) async fn create_slot(
    connection: &mut Connection,
    definition: &str,
) -> Result<(Lsn, String)> {
    connection.patience = Duration::MAX;
    let command = format!("CREATE_REPLICATION_SLOT {definition}");
    let mut created = std::pin::pin!(connection.run(&command));
    let row = match tokio::time::timeout(Duration::from_secs(10), &mut created).await {
        Ok(row) => row,
        Err(_) => {
            tracing::warn!("waiting for the transactions that are open in PostgreSQL to end");
            created.await
        }
    };
    match &row?[..] {
        [_, start, snapshot, ..] => Ok((start.parse()?, snapshot.clone())),
        _ => Err(anyhow!("PostgreSQL has not said where the slot starts")),
    }
}
