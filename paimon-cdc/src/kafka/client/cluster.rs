//! The brokers, their topics, and the offsets that they know.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, anyhow};

use super::connection::{Access, Connection, METADATA};
use super::wire::{Answer, Request, TOPIC_NOT_ALLOWED, UNKNOWN_TOPIC, check};
use crate::sync::{is_outage, outage};

const LIST_OFFSETS: i16 = 2;
const OFFSET_FETCH: i16 = 9;
const FIND_COORDINATOR: i16 = 10;
pub(super) const READ_COMMITTED: i8 = 1;
/// What a broker gives as its number, and a consumer does not have.
pub(super) const NO_REPLICA: i32 = -1;

pub(crate) struct Topic {
    pub name: String,
    /// All zeros before Kafka 2.8.
    pub id: [u8; 16],
    /// The broker that leads each partition.
    pub leaders: Vec<i32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Partition<'a> {
    pub topic: &'a Topic,
    pub number: usize,
}

impl Partition<'_> {
    pub(super) fn leader(&self) -> i32 {
        self.topic.leaders.get(self.number).copied().unwrap_or(-1)
    }
}

/// A place in a partition's log.
#[derive(Clone, Copy)]
pub(crate) enum Moment {
    Earliest,
    /// Before the first transaction that is still open.
    Latest,
    /// In milliseconds.
    Time(i64),
}

pub(crate) struct Cluster {
    seeds: Vec<String>,
    pub(super) access: Access,
    brokers: BTreeMap<i32, String>,
    /// By address. One that is in use is taken out, so a failed or dropped call closes it.
    pub(super) idle: HashMap<String, Connection>,
}

impl Cluster {
    pub(crate) fn new(seeds: Vec<String>, access: Access) -> Self {
        Self { seeds, access, brokers: BTreeMap::new(), idle: HashMap::new() }
    }

    pub(crate) fn has_answered(&self) -> bool {
        !self.brokers.is_empty()
    }

    pub(super) fn address_of(&self, partition: Partition<'_>) -> Result<String> {
        let Partition { topic, number } = partition;
        let lacks = || outage(anyhow!("partition {number} of topic {} has no leader", topic.name));
        self.brokers.get(&partition.leader()).cloned().ok_or_else(lacks)
    }

    async fn call(
        &mut self,
        address: &str,
        request: impl Fn(&Connection) -> Request,
    ) -> Result<Answer> {
        let mut connection = match self.idle.remove(address) {
            Some(connection) => connection,
            None => Connection::open(address, &self.access).await?,
        };
        let answer = connection.call(&request(&connection)).await?;
        self.idle.insert(address.into(), connection);
        Ok(answer)
    }

    async fn call_any(&mut self, request: impl Fn(&Connection) -> Request) -> Result<Answer> {
        let known = self.idle.keys().chain(self.brokers.values()).chain(&self.seeds);
        let mut outcome = Err(anyhow!("no broker is given"));
        for address in indexmap::IndexSet::<String>::from_iter(known.cloned()) {
            outcome = self.call(&address, &request).await;
            if !outcome.as_ref().is_err_and(is_outage) {
                break;
            }
        }
        outcome
    }

    /// Those of `names` that exist, or without names all that the user may see. None is created.
    /// It is no error if the user may not see one that is `optional`.
    pub(crate) async fn topics(
        &mut self,
        names: Option<&[String]>,
        optional: impl Fn(&str) -> bool,
    ) -> Result<Vec<Topic>> {
        let request = |connection: &Connection| {
            let has_ids = connection.knows(METADATA, 10);
            let mut request = Request::new(METADATA, if has_ids { 10 } else { 4 }, has_ids);
            request.count(names.map(<[_]>::len));
            for name in names.unwrap_or_default() {
                request.raw(if has_ids { &[0; 16] } else { &[] }).text(name).end();
            }
            // Neither create topics, nor list the user's rights.
            request.raw(if has_ids { &[0; 3] } else { &[0] }).end();
            request
        };
        let mut answer = self.call_any(request).await?;
        let (has_ids, _throttle) = (answer.is_flexible, answer.i32()?);
        let brokers = answer.each(|broker| {
            let (number, address, _rack) = (broker.i32()?, address(broker)?, broker.text()?);
            Ok((number, address))
        })?;
        self.brokers = brokers.into_iter().collect();
        let (_cluster, _controller) = (answer.text()?, answer.i32()?);
        let topics = answer.each(|topic| {
            let (code, name) = (topic.i16()?, topic.text()?);
            let id = if has_ids { topic.fixed()? } else { [0; 16] };
            let [is_internal] = topic.fixed()?;
            let mut leaders = topic.each(|partition| {
                let (_code, number, leader) =
                    (partition.i16()?, partition.i32()?, partition.i32()?);
                partition.take(if has_ids { 4 } else { 0 })?;
                (0..if has_ids { 3 } else { 2 }).try_for_each(|_| partition.skip_numbers())?;
                Ok((number, leader))
            })?;
            topic.take(if has_ids { 4 } else { 0 })?;
            let is_hidden = code == TOPIC_NOT_ALLOWED && optional(&name);
            if code == UNKNOWN_TOPIC || is_hidden || is_internal != 0 {
                return Ok(None);
            }
            check(code, || format!("topic {name}"))?;
            leaders.sort_unstable();
            Ok(Some(Topic { name, id, leaders: leaders.into_iter().map(|it| it.1).collect() }))
        })?;
        Ok(topics.into_iter().flatten().collect())
    }

    /// For each partition, its first offset at or after `moment`; -1 if it has no record that late.
    pub(crate) async fn offsets(
        &mut self,
        partitions: &[Partition<'_>],
        moment: Moment,
    ) -> Result<Vec<i64>> {
        let time = match moment {
            Moment::Earliest => -2,
            Moment::Latest => -1,
            Moment::Time(time) => time,
        };
        let mut found = HashMap::new();
        for (address, led) in self.by_leader(partitions.iter().map(|it| (*it, ())))? {
            let request = |_: &Connection| {
                let mut request = Request::new(LIST_OFFSETS, 2, false);
                request.i32(NO_REPLICA).i8(READ_COMMITTED);
                for topic in by_topic(&led, &mut request) {
                    request.text(&topic[0].0.topic.name).count(Some(topic.len()));
                    topic.iter().for_each(|(it, ())| _ = request.i32(it.number as i32).i64(time));
                }
                request
            };
            let mut answer = self.call(&address, request).await?;
            let _throttle = answer.i32()?;
            answer.each(|topic| {
                let name = topic.text()?;
                topic.each(|partition| {
                    let (number, code) = (partition.i32()?, partition.i16()?);
                    let (_time, offset) = (partition.i64()?, partition.i64()?);
                    found.insert((name.clone(), number as usize), offset);
                    check(code, || format!("partition {number} of topic {name}"))
                })
            })?;
        }
        let offset = |it: &Partition<'_>| found.get(&(it.topic.name.clone(), it.number)).copied();
        partitions.iter().map(offset).collect::<Option<_>>().context("Kafka left out a partition")
    }

    /// What a consumer group has committed, by topic and partition.
    pub(crate) async fn offsets_of(
        &mut self,
        group: &str,
    ) -> Result<HashMap<(String, usize), i64>> {
        let subject = || format!("the offsets of group {group}");
        let request = |_: &Connection| {
            let mut request = Request::new(FIND_COORDINATOR, 1, false);
            request.text(group).i8(0);
            request
        };
        let mut answer = self.call_any(request).await?;
        let (_throttle, code, _why) = (answer.i32()?, answer.i16()?, answer.text()?);
        check(code, subject)?;
        let (_number, coordinator) = (answer.i32()?, address(&mut answer)?);
        let request = |_: &Connection| {
            let mut request = Request::new(OFFSET_FETCH, 3, false);
            request.text(group).count(None);
            request
        };
        let mut answer = self.call(&coordinator, request).await?;
        let (_throttle, mut found) = (answer.i32()?, HashMap::new());
        answer.each(|topic| {
            let name = topic.text()?;
            topic.each(|partition| {
                let (number, offset, _note) =
                    (partition.i32()?, partition.i64()?, partition.text()?);
                found.extend((offset >= 0).then(|| ((name.clone(), number as usize), offset)));
                check(partition.i16()?, subject)
            })
        })?;
        check(answer.i16()?, subject).map(|()| found)
    }

    /// Keeps the order within each leader's address.
    pub(super) fn by_leader<'a, T>(
        &self,
        partitions: impl Iterator<Item = (Partition<'a>, T)>,
    ) -> Result<BTreeMap<String, Vec<(Partition<'a>, T)>>> {
        let mut led = BTreeMap::<_, Vec<_>>::new();
        for (partition, item) in partitions {
            led.entry(self.address_of(partition)?).or_default().push((partition, item));
        }
        Ok(led)
    }
}

/// The runs of partitions of one topic. It writes their number.
pub(super) fn by_topic<'a, 'b, T>(
    partitions: &'a [(Partition<'b>, T)],
    request: &mut Request,
) -> Vec<&'a [(Partition<'b>, T)]> {
    let runs = Vec::from_iter(partitions.chunk_by(|a, b| a.0.topic.name == b.0.topic.name));
    request.count(Some(runs.len()));
    runs
}

fn address(answer: &mut Answer) -> Result<String> {
    let (host, port) = (answer.text()?, answer.i32()?);
    Ok(if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
}
