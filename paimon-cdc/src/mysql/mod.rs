//! MySQL and MariaDB as a source, by their binary log. It creates nothing at the server.
//!
//! `log` gives transactions, and `follow` hands them to the lake: rows through `table`, statements
//! through `ddl`. Whatever the log does not show exactly has its table copied again: `snapshot` takes
//! a view without a lock, `window` pins it to one position, and `scan` reads it.

mod address;
mod bytes;
mod checks;
mod copy;
mod ddl;
mod definition;
mod describe;
mod errors;
mod follow;
mod log;
mod position;
mod query;
mod rows;
mod scan;
mod server;
mod snapshot;
mod sql;
mod table;
mod values;
mod watch;
mod window;

use std::sync::Arc;

use address::Address;
use anyhow::{Result, ensure};
use async_trait::async_trait;
use errors::{LOG_UNREADABLE, Lost, has_code};
use follow::Follower;
use log::Log;
use position::Position;
use server::Server;

use crate::sync::{Lake, Source, SyncRequest, Traits, outage};

struct MySql {
    address: Arc<Address>,
    request: SyncRequest,
    /// Where the log last could not be read, why, and how many times in a row.
    trouble: Option<(Position, String, u8)>,
}

pub(crate) fn open(request: &SyncRequest) -> Result<Box<dyn Source>> {
    ensure!(request.format.is_none(), "--format is for events, and MySQL needs none");
    let address = Arc::new(Address::new(&request.source, &request.source_conf)?);
    Ok(Box::new(MySql { address, request: request.clone(), trouble: None }))
}

#[async_trait]
impl Source for MySql {
    fn traits(&self) -> Traits {
        let later = |one: &str, other: &str| {
            let both = one.parse::<Position>().and_then(|it| Ok(it.covers(&other.parse()?)));
            if both.unwrap_or(false) { one } else { other }.to_owned()
        };
        Traits { database: self.address.database.clone(), copies: true, metadata: &[], later }
    }

    async fn run(&mut self, lake: &mut Lake) -> Result<()> {
        let mut server = Server::connect(self.address.clone()).await?;
        server.check(|database| takes(&self.request, database)).await?;
        lake.create_database().await?;
        let goal = server.settled().await?;
        let log = match self.resume(&mut server, lake).await {
            Ok(Some(log)) => log,
            Ok(None) => server.log(&goal, true).await?,
            Err(error) if error.is::<Lost>() => {
                let at = lake.resume_position().unwrap_or_default();
                tracing::warn!(
                    "every table is copied again, as the binary log is lost from {at}: {error}"
                );
                lake.tables().into_iter().for_each(|id| lake.request_copy(id, "the log is lost"));
                server.log(&goal, true).await?
            }
            Err(error) => return Err(error),
        };
        lake.start_at(&log.position.to_string());
        let mut follower = Follower::new(server, lake, &self.request, log);
        match follower.run(goal).await {
            Err(error) if error.is::<Lost>() || has_code(&error, &[LOG_UNREADABLE]) => {
                let at = follower.log.position;
                let before = self.trouble.take().filter(|(known, ..)| *known == at);
                self.trouble =
                    Some((at, error.to_string(), before.map_or(1, |(.., times)| times + 1)));
                Err(outage(error))
            }
            outcome => outcome,
        }
    }
}

fn takes(request: &SyncRequest, database: &str) -> bool {
    request.including_dbs.as_ref().is_none_or(|pattern| pattern.matches(database))
        && !request.excluding_dbs.as_ref().is_some_and(|pattern| pattern.matches(database))
}

impl MySql {
    /// `None` in a job's first run.
    async fn resume(&mut self, server: &mut Server, lake: &Lake) -> Result<Option<Log>> {
        let Some(position) = lake.resume_position() else { return Ok(None) };
        let mut position: Position = position.parse()?;
        if let Some((_, why, _)) = self.trouble.take_if(|(.., times)| *times >= 3) {
            return Err(Lost(why).into());
        }
        position.gtids.take_if(|_| !server.has_gtids());
        server.log(&position, true).await.map(Some)
    }
}
