//! Reads all partitions, and merges their records by time.
//!
//! That restores the order in which a producer sent them, so a transaction's events come together,
//! and a key keeps its order when new partitions move it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use tokio::time::sleep;

use super::client::{Cluster, Fetched, Partition, Topic, Wanted};
use super::lanes::{self, Lane, Origin, id_of, is_same_topic};
use super::queue::{Message, Queue};
use super::settings::Settings;
use crate::sync::{is_outage, outage};

const CHUNK_BYTES: usize = 2 << 20;
/// What the partitions that are behind share, and the least and the most that one gets.
const FETCH_BYTES: (usize, usize, usize) = (16 << 20, 32 << 10, 2 << 20);
/// How long a broker holds a fetch for which it has nothing.
const WAIT: Duration = Duration::from_millis(100);
/// Lets records gather between two fetches.
const LINGER: Duration = Duration::from_millis(10);
/// A new leader or a closed connection costs a few tries, and not the uncommitted rows.
const PAUSES_MILLIS: [u64; 4] = [0, 100, 400, 1500];

pub(super) struct Chunk {
    pub messages: Vec<Message>,
    /// Lanes are only ever added.
    pub lanes: Arc<Vec<Lane>>,
    /// Kafka had no more.
    pub is_last: bool,
}

pub(super) struct Consumer {
    cluster: Cluster,
    settings: Arc<Settings>,
    origin: Origin,
    /// A deleted topic is missing here, and keeps its lanes.
    topics: HashMap<String, Topic>,
    pub lanes: Arc<Vec<Lane>>,
    queues: Vec<Queue>,
    fetches: u64,
    discovered: Instant,
}

impl Consumer {
    pub(super) async fn open(settings: Arc<Settings>, origin: Origin) -> Result<Self> {
        let mut consumer = Self {
            cluster: Cluster::new(settings.brokers.clone(), settings.access.clone()),
            settings,
            origin,
            topics: HashMap::new(),
            lanes: Arc::default(),
            queues: Vec::new(),
            fetches: 0,
            discovered: Instant::now(),
        };
        let mut pauses = PAUSES_MILLIS.into_iter();
        while let Err(error) = consumer.discover(true).await {
            // A topic that is just being created has no leaders yet.
            match pauses.next().filter(|_| is_outage(&error) && consumer.cluster.has_answered()) {
                Some(pause) => sleep(Duration::from_millis(pause)).await,
                None => return Err(error),
            }
        }
        // What appears later is read from its start.
        consumer.origin.stored.get_or_insert_default();
        Ok(consumer)
    }

    async fn discover(&mut self, adds_lanes: bool) -> Result<()> {
        let found = lanes::topics(&mut self.cluster, &self.settings).await?;
        let known: HashMap<_, _> = self.lanes.iter().map(|lane| (&lane.topic, lane)).collect();
        let mut new = Vec::new();
        for topic in &found {
            let last = known.get(&topic.name);
            if last.is_some_and(|lane| !is_same_topic(&lane.id, &id_of(topic))) {
                return Err(outage(anyhow!("topic {} was made anew", topic.name)));
            }
            let numbers = last.map_or(0, |lane| lane.number + 1)..topic.leaders.len();
            new.extend(numbers.filter(|_| adds_lanes).map(|number| Partition { topic, number }));
        }
        if !new.is_empty() {
            for lane in self.origin.lanes(&mut self.cluster, &self.settings, &new).await? {
                self.queues.push(Queue::new(self.lanes.len(), lane.start, lane.end));
                Arc::make_mut(&mut self.lanes).push(lane);
            }
        }
        let found: HashMap<_, _> = found.into_iter().map(|it| (it.name.clone(), it)).collect();
        for name in self.topics.keys().filter(|name| !found.contains_key(*name)) {
            tracing::warn!("topic {name} is gone; its tables stay as they are");
        }
        (self.topics, self.discovered) = (found, Instant::now());
        Ok(())
    }

    /// It returns about every [`WAIT`], even with no messages.
    pub(super) async fn next(&mut self) -> Result<Chunk> {
        let (mut messages, mut bytes) = (Vec::new(), 0);
        let mut is_full = self.merge(&mut messages, &mut bytes)?;
        while !is_full {
            self.fetch_patiently().await?;
            is_full = self.merge(&mut messages, &mut bytes)?;
            if !self.queues.iter().any(Queue::is_behind) {
                break;
            }
        }
        Ok(Chunk { messages, lanes: self.lanes.clone(), is_last: !is_full })
    }

    /// Takes messages for as long as no partition may have an earlier one, and says whether they
    /// fill a chunk. An empty partition has none that was written before it was last checked.
    fn merge(&mut self, messages: &mut Vec<Message>, bytes: &mut usize) -> Result<bool> {
        let (mut heads, mut horizon) = (BinaryHeap::new(), u64::MAX);
        let is_alone = self.queues.len() == 1;
        let mut unseen = Vec::from_iter(0..self.queues.len());
        loop {
            for index in unseen.drain(..) {
                let (queue, Lane { topic, number, .. }) =
                    (&mut self.queues[index], &self.lanes[index]);
                match queue.peek().with_context(|| format!("topic {topic}, partition {number}"))? {
                    Some(time) => heads.push(Reverse((time, index))),
                    None if queue.is_behind() => return Ok(false),
                    None => horizon = horizon.min(queue.checked),
                }
            }
            let Some(Reverse((time, index))) = heads.pop() else { return Ok(false) };
            if self.queues[index].arrived >= horizon && !is_alone {
                return Ok(false);
            }
            // The events of one millisecond are put in order later, so they stay together.
            let is_tie = messages.last().is_some_and(|last| last.record.time == time);
            if *bytes >= CHUNK_BYTES * if is_tie { 4 } else { 1 } {
                return Ok(true);
            }
            let message = self.queues[index].pop().context("a queue has lost its head")?;
            *bytes += message.size();
            messages.push(message);
            unseen.push(index);
        }
    }

    async fn fetch_patiently(&mut self) -> Result<()> {
        let mut pauses = PAUSES_MILLIS.into_iter();
        let mut has_failed = false;
        loop {
            let is_due = self.settings.discovery.is_some_and(|it| self.discovered.elapsed() >= it);
            let attempt = async {
                if is_due || has_failed {
                    self.discover(self.settings.discovery.is_some()).await?;
                }
                self.fetch().await
            };
            match (attempt.await, pauses.next()) {
                (Err(error), Some(pause)) if is_outage(&error) => {
                    sleep(Duration::from_millis(pause)).await;
                    has_failed = true;
                }
                (outcome, _) => return outcome,
            }
        }
    }

    async fn fetch(&mut self) -> Result<()> {
        self.fetches += 1;
        let behind = self.queues.iter().filter(|queue| queue.is_behind()).count();
        let share = (FETCH_BYTES.0 / behind.max(1)).clamp(FETCH_BYTES.1, FETCH_BYTES.2);
        let is_idle = behind == 0 && self.queues.iter().all(Queue::is_empty);
        let mut asked = Vec::new();
        for (index, (queue, lane)) in self.queues.iter_mut().zip(&*self.lanes).enumerate() {
            match self.topics.get(&lane.topic) {
                None => (queue.end, queue.checked) = (queue.fetch_at, self.fetches),
                Some(_) if queue.bytes >= share => {}
                Some(topic) => {
                    let partition = Partition { topic, number: lane.number };
                    let (offset, bytes) = (queue.fetch_at, share.max(queue.cut_short));
                    let is_awaited = queue.is_empty() && queue.is_behind();
                    asked.push((!is_awaited, index, Wanted { partition, offset, bytes }));
                }
            }
        }
        asked.sort_by_key(|(can_wait, ..)| *can_wait);
        let (indexes, wanted): (Vec<_>, Vec<_>) = asked.into_iter().map(|it| (it.1, it.2)).unzip();
        if behind == 0 {
            sleep(if wanted.is_empty() { WAIT } else { LINGER }).await;
        }
        let wait = if is_idle { WAIT } else { Duration::ZERO };
        let mut has_news = false;
        for (at, fetched) in self.cluster.fetch(&wanted, wait).await? {
            let (queue, lane) = (&mut self.queues[indexes[at]], &self.lanes[indexes[at]]);
            // The next start finds out what has happened, and reports it.
            let Fetched::Batches { batches, end, cut_short } = fetched else {
                let Lane { topic, number, .. } = lane;
                let offset = queue.fetch_at;
                return Err(outage(anyhow!(
                    "topic {topic}, partition {number}, has no offset {offset}"
                )));
            };
            (queue.end, queue.checked, queue.cut_short) = (end, self.fetches, cut_short);
            has_news |= !batches.is_empty();
            batches.into_iter().for_each(|batch| queue.add(batch));
        }
        if behind > 0 && !has_news {
            sleep(LINGER).await;
        }
        Ok(())
    }
}
