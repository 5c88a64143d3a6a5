//! PostgreSQL as a source, by logical replication with `pgoutput`.
//!
//! Values travel as text, in a copy and in the log alike, since only that is known for every type.

mod address;
mod catalog;
mod changes;
mod checks;
mod connection;
mod definition;
mod follow;
mod log;
mod login;
mod objects;
mod snapshot;
mod tables;
mod types;
mod values;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;

use address::Address;
use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use connection::Connection;
use definition::Definition;
use follow::Follower;
use login::Purpose;
use tables::{Followed, Survey};
use wire::Lsn;

use crate::sync::{Lake, Source, Traits};
use crate::{SyncRequest, TypeMapping};

struct Postgres {
    address: Arc<Address>,
    request: SyncRequest,
}

/// The server as one run has found it.
struct Server {
    address: Arc<Address>,
    request: SyncRequest,
    /// Of the job's slot and its other objects. It needs no quotes.
    name: String,
    /// The major one.
    version: u32,
    system: String,
}

pub(crate) fn open(request: &SyncRequest) -> Result<Box<dyn Source>> {
    ensure!(request.format.is_none(), "--format is for Kafka, and not for PostgreSQL");
    let address = Arc::new(Address::parse(&request.source, &request.source_conf)?);
    Ok(Box::new(Postgres { address, request: request.clone() }))
}

#[async_trait]
impl Source for Postgres {
    fn traits(&self) -> Traits {
        let later = |one: &str, other: &str| {
            if one.parse::<Lsn>().ok() > other.parse().ok() { one } else { other }.to_owned()
        };
        Traits { database: Some(self.address.database.clone()), copies: true, metadata: &[], later }
    }

    async fn run(&mut self, lake: &mut Lake) -> Result<()> {
        let (server, mut connection) = self.connect(lake.job()).await?;
        if server.claim(&mut connection).await? {
            lake.reload().await?;
        }
        let listed = catalog::list(&mut connection, &server, None).await?;
        let taken =
            listed.iter().filter(|it| !it.is_partition && lake.takes(&it.source_name(&server)));
        let taken = Vec::from_iter(taken);
        // A job that is under way goes on with its other tables when one lacks something.
        let is_new = lake.resume_position().is_none();
        checks::check(&mut connection, &server, if is_new { &taken } else { &[] }).await?;
        if taken.is_empty() {
            tracing::warn!("the database {} has no table to follow yet", server.address.database);
        }
        let mut tables = server.stored_tables(lake)?;
        lake.create_database().await?;
        let end = end_of_log(&mut connection).await?;
        let position = server.start(&mut connection, lake, &mut tables, end).await?;
        let stored = lake.newest_position().map_or(Ok(position), str::parse)?.min(position);
        lake.start_at(&position.to_string());
        let follower = Follower {
            goal: self.request.once.then_some(end),
            server: Arc::new(server),
            layouts: HashMap::new(),
            survey: Survey::new(),
            transaction: None,
            described: None,
            log: None,
            confirmed: position,
            settled: position,
            stored,
            lake,
            connection,
            tables,
            position,
        };
        follower.run().await
    }

    async fn remove(&mut self, job: &str) -> Result<Vec<String>> {
        let (server, mut connection) = self.connect(job).await?;
        server.claim(&mut connection).await?;
        let objects = server.objects(&mut connection).await?;
        server.remove(&mut connection, &objects).await
    }
}

impl Postgres {
    async fn connect(&self, job: &str) -> Result<(Server, Connection)> {
        ensure!(job.bytes().all(|byte| byte.is_ascii_hexdigit()), "the stored position is damaged");
        let mut connection = self.address.connect(Purpose::Statements).await?;
        let version = connection.value("SHOW server_version_num").await?.parse::<u32>()? / 10_000;
        ensure!(
            version >= 13,
            "PostgreSQL {version} is too old; release 13 and later can be followed"
        );
        let system = connection.value("SELECT system_identifier FROM pg_control_system()").await?;
        let (address, request) = (self.address.clone(), self.request.clone());
        Ok((
            Server { address, request, name: format!("paimon_{job}"), version, system },
            connection,
        ))
    }
}

impl Server {
    fn all_as_text(&self) -> bool {
        self.request.maps(TypeMapping::ToString)
    }

    /// The tables of earlier runs, by their ids in the catalog.
    fn stored_tables(&self, lake: &Lake) -> Result<HashMap<u32, Followed>> {
        let mut tables = HashMap::new();
        for id in lake.tables() {
            let Some((note, position)) = lake.note(id).zip(lake.position_of(id)) else { continue };
            let definition = Definition::parse(note)?;
            if definition.system != self.system && !self.request.overwrite {
                bail!(
                    "{} was copied from another PostgreSQL server; if this one has taken its place, \
                     let --overwrite copy the tables again",
                    lake.name(id)
                );
            }
            if definition.system == self.system {
                tables
                    .insert(definition.oid, Followed::new(id, Some(definition), position.parse()?));
            }
        }
        Ok(tables)
    }

    /// Where to read from. If the slot cannot give all that the tables lack, they are copied again.
    async fn start(
        &self,
        connection: &mut Connection,
        lake: &mut Lake,
        tables: &mut HashMap<u32, Followed>,
        end: Lsn,
    ) -> Result<Lsn> {
        let objects = self.objects(connection).await?;
        let mut resumed = None;
        if let Some((floor, newest)) = lake.resume_position().zip(lake.newest_position()) {
            match objects.loss(newest.parse()?, end)? {
                None => resumed = Some(objects.confirmed()?.max(floor.parse()?)),
                Some(loss) => {
                    tracing::warn!("the slot {} {loss}, so every table is copied again", self.name)
                }
            }
        }
        tables.retain(|_, _| resumed.is_some());
        let kept = std::collections::HashSet::<_>::from_iter(tables.values().map(|table| table.id));
        for id in lake.tables().into_iter().filter(|id| !kept.contains(id)) {
            lake.request_copy(id, "its changes are no longer in the log");
            lake.forget(id);
        }
        match resumed {
            Some(position) => Ok(position),
            None => self.create(connection, &objects).await,
        }
    }
}

/// A position that every transaction so far commits before, and that the slot can be read up to.
async fn end_of_log(connection: &mut Connection) -> Result<Lsn> {
    // A commit with `synchronous_commit = off` is seen before it is flushed. A commit of ours flushes it.
    let flush = "SET LOCAL synchronous_commit = local; SELECT pg_logical_emit_message(true, 'paimon', '') \
                 WHERE pg_current_wal_insert_lsn() > pg_current_wal_flush_lsn()";
    connection.run(flush).await?;
    connection.value("SELECT pg_current_wal_flush_lsn()").await?.parse()
}
