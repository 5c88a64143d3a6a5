//! The source that is Kafka's topics of change events.
//!
//! One task fetches and merges the partitions (`consumer`). Its chunks are parsed and converted on
//! every core (`decoder`). The `follower` takes them in order, and ends rounds only between the
//! source's `transactions`. No consumer group is joined: offsets are kept in the tables' commits.

mod client;
mod consumer;
mod decoder;
mod follower;
mod http;
mod lanes;
mod metadata;
mod offsets;
mod older_rows;
mod queue;
mod registry;
mod routes;
mod security;
mod settings;
mod tables;
mod transactions;
mod writing;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet};

use self::consumer::Consumer;
use self::decoder::{Decoded, Decoder};
use self::follower::Follower;
use self::lanes::{Lane, Origin};
use self::offsets::Offsets;
use self::registry::Registry;
use self::routes::Routes;
use self::settings::{Settings, Topics};
use crate::sync::{Lake, Source, SyncRequest, Traits};

struct Kafka {
    settings: Arc<Settings>,
    request: Arc<SyncRequest>,
    /// Where a first run has started, so that an outage before its first commit skips nothing.
    first_start: Option<Offsets>,
}

/// A chunk on its way, and whether Kafka had no more after it.
type Arrival = Result<(JoinHandle<Decoded>, bool)>;

pub(crate) fn open(request: &SyncRequest) -> Result<Box<dyn Source>> {
    let (settings, request) = (Arc::new(Settings::of(request)?), Arc::new(request.clone()));
    Ok(Box::new(Kafka { settings, request, first_start: None }))
}

#[async_trait]
impl Source for Kafka {
    fn traits(&self) -> Traits {
        let later = |old: &str, new: &str| match (old.parse::<Offsets>(), new.parse::<Offsets>()) {
            (Ok(old), Ok(new)) => new.later(old).to_string(),
            _ => new.into(),
        };
        Traits { database: None, copies: false, metadata: &metadata::NAMES, later }
    }

    async fn run(&mut self, lake: &mut Lake) -> Result<()> {
        let origin = self.origin(lake)?;
        let (stored, rewinds) = (origin.stored.clone(), origin.rewinds);
        let consumer = Consumer::open(self.settings.clone(), origin).await?;
        self.check(&consumer.lanes, stored.as_ref(), rewinds)?;
        let base = Offsets { flags: self.flags(), ..stored.unwrap_or_default() };
        let mut follower = Follower::new(self, lake, base, consumer.lanes.clone())?;
        let start = follower.start().await?;
        self.first_start.get_or_insert(start);

        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let (sender, arrivals) = mpsc::channel(cores + 1);
        // Dropping the set ends the task.
        let mut fetching = JoinSet::new();
        let (settings, routes) = (self.settings.clone(), follower.routes.clone());
        fetching.spawn(async move {
            if let Err(error) = fetch(consumer, &settings, &routes, &sender).await {
                _ = sender.send(Err(error)).await;
            }
        });
        follower.follow(arrivals).await
    }
}

async fn fetch(
    mut consumer: Consumer,
    settings: &Settings,
    routes: &Mutex<Arc<Routes>>,
    sender: &mpsc::Sender<Arrival>,
) -> Result<()> {
    let mut registry = settings.registry.clone().map(Registry::new);
    loop {
        let chunk = consumer.next().await?;
        if let Some(registry) = &mut registry {
            registry.learn(&chunk.messages).await?;
        }
        let Ok(place) = sender.reserve().await else { return Ok(()) };
        let decoder = Decoder {
            format: settings.format,
            schemas: registry.as_ref().map(|registry| registry.schemas.clone()),
            lanes: chunk.lanes,
            routes: routes.lock().clone(),
        };
        let decoding = tokio::task::spawn_blocking(move || decoder.decode(chunk.messages));
        place.send(Ok((decoding, chunk.is_last)));
    }
}

impl Kafka {
    fn origin(&self, lake: &Lake) -> Result<Origin> {
        let Some(resumed) = lake.resume_position() else {
            return Ok(Origin { stored: self.first_start.clone(), rewinds: false });
        };
        let mut stored: Offsets = resumed.parse()?;
        ensure!(
            stored.topics.is_empty() || stored.topics.keys().any(|it| self.settings.topics.has(it)),
            "another job fills this database, from topic {}; give this one a --name",
            stored.topics.keys().next().map_or("", String::as_str)
        );
        let gaps =
            BTreeSet::from_iter(lake.tables().into_iter().filter_map(|id| lake.stopped_since(id)));
        for gap in gaps {
            stored = stored.earlier(&gap.parse()?);
        }
        let rewinds = stored.flags != self.flags() || tables::committed(lake).len() < stored.tables;
        Ok(Origin { stored: Some(stored), rewinds })
    }

    /// A checksum of the flags that decide which tables there are.
    fn flags(&self) -> u32 {
        let it = &self.request;
        let patterns =
            [&it.including_tables, &it.excluding_tables, &it.including_dbs, &it.excluding_dbs];
        let patterns = patterns.map(|pattern| pattern.as_ref().map(ToString::to_string));
        let affixes =
            (&it.table_prefix, &it.table_suffix, &it.table_prefix_db, &it.table_suffix_db);
        let all =
            serde_json::json!([patterns, it.table, it.merge_shards, it.table_mapping, affixes]);
        crc32fast::hash(all.to_string().as_bytes())
    }

    fn check(&self, lanes: &[Lane], stored: Option<&Offsets>, rewinds: bool) -> Result<()> {
        let is_known = |topic: &String| stored.is_some_and(|it| it.topics.contains_key(topic));
        let is_there = |topic: &String| lanes.iter().any(|lane| lane.topic == *topic);
        match &self.settings.topics {
            Topics::Named(names) => {
                for name in names.iter().filter(|name| !is_there(name)) {
                    ensure!(
                        is_known(name),
                        "Kafka has no topic {name}; a pattern waits for its topics"
                    );
                    ensure!(!self.request.once, "topic {name} has been deleted");
                    tracing::warn!("topic {name} is gone; its tables stay as they are");
                }
            }
            Topics::Matching(pattern) if lanes.is_empty() => match self.request.once {
                true => bail!("no topic that this user may see matches {pattern}"),
                false => tracing::warn!("no topic matches {pattern} yet"),
            },
            Topics::Matching(_) => {}
        }
        let is_cut = |lane: &&Lane| {
            lane.is_cut && !lane.has_only_marks && (rewinds || !is_known(&lane.topic))
        };
        if let Some(Lane { topic, start, .. }) = lanes.iter().find(is_cut) {
            tracing::warn!(
                "Kafka has removed what came before offset {start} of topic {topic}, so new tables \
                 get only the later changes"
            );
        }
        Ok(())
    }
}
