//! Finds the places between messages at which no transaction of the source is open.
//!
//! Debezium gives each event its transaction's id, and sends a mark that counts the events of each
//! table. Maxwell flags a transaction's last row.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::decoder::Decoded;
use super::queue::Message;
use super::routes::{collection, prefix_of};
use super::settings::Topics;
use crate::events::event::{Change, Event, Transaction};

/// After so many milliseconds, the missing events or marks of a transaction are not waited for.
const PATIENCE: i64 = 30_000;
/// The same for one that has begun and has not ended, while other messages come.
const PATIENCE_FOR_END: i64 = 3_600_000;
/// A producer may be about to send what it has held back in an outage.
const SHORTEST_WAIT: Duration = Duration::from_secs(5);
/// Maxwell's other rows may come after the last one, in other partitions.
const REMEMBERED_ENDS: usize = 256;

/// What a message means for the order and the transactions.
#[derive(Default)]
pub(super) struct Outline {
    /// The index of its table among the chunk's.
    pub source: Option<usize>,
    /// A hash of its transaction's id.
    role: Option<(u64, Role)>,
    /// Among the messages of its millisecond.
    order: u64,
    /// Its place in the source's log, and whether it is a delete.
    logged: Option<(u64, bool)>,
}

enum Role {
    Begins,
    Counts,
    Ends(Vec<Count>),
    Row { is_last: bool },
}

#[derive(Clone, Deserialize)]
struct Count {
    data_collection: String,
    event_count: u64,
}

impl Outline {
    pub(super) fn of(event: Option<&Option<Event<'_>>>) -> Self {
        let Some(Some(event)) = event else { return Self::default() };
        let role = event.transaction.map(|transaction| match transaction {
            Transaction::Begins(id) => (hash(id), Role::Begins),
            Transaction::Has(id) => (hash(id), Role::Counts),
            Transaction::Ends(id, counts) => {
                (hash(id), Role::Ends(serde_json::from_str(counts).unwrap_or_default()))
            }
            Transaction::Row { id, is_last } => (hash(id), Role::Row { is_last }),
        });
        let is_delete = matches!(event.first_change(), Some(Change::Delete(_)));
        let comes_last = match role {
            Some((_, Role::Row { is_last })) => is_last,
            _ => !is_delete,
        };
        let order = event.order.and_then(|order| order.parse::<u64>().ok());
        let order = order.map_or(0, |order| order.saturating_mul(2) | u64::from(comes_last));
        Self { source: None, role, order, logged: event.log_position.map(|at| (at, is_delete)) }
    }

    /// The indexes of the messages, with those of each millisecond in the order of their producer.
    /// The order within a partition stays.
    pub(super) fn order(outlines: &mut [Self], messages: &[Message], lanes: usize) -> Vec<usize> {
        let mut order = Vec::from_iter(0..messages.len());
        if messages.iter().all(|message| message.lane == messages[0].lane) {
            return order;
        }
        let mut newest = HashMap::new();
        for outline in outlines.iter() {
            if let Some((id, Role::Counts)) = outline.role {
                newest
                    .entry(id)
                    .and_modify(|it| *it = outline.order.max(*it))
                    .or_insert(outline.order);
            }
        }
        let mut reached = vec![0; lanes];
        for (outline, Message { lane, .. }) in outlines.iter_mut().zip(messages) {
            if let Some((id, Role::Ends(_))) = &outline.role {
                outline.order = newest.get(id).copied().unwrap_or(0);
            }
            reached[*lane] = outline.order.max(reached[*lane]);
            outline.order = reached[*lane];
        }
        for tie in order.chunk_by_mut(|a, b| messages[*a].record.time == messages[*b].record.time) {
            tie.sort_by_key(|index| outlines[*index].order);
        }
        order
    }
}

/// In PostgreSQL, each event adds its own place in the log to the number of its transaction.
fn hash(id: &str) -> u64 {
    let id = id.trim_matches('"');
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let numbered =
        id.split_once(':').filter(|(number, place)| is_number(number) && is_number(place));
    BuildHasherDefault::<DefaultHasher>::new().hash_one(numbered.map_or(id, |(number, _)| number))
}

pub(super) struct Transactions {
    topics: Topics,
    unfinished: HashMap<u64, Unfinished>,
    /// How many of them have had events.
    open: usize,
    ended: VecDeque<u64>,
    /// The tables that events have named, each with its number.
    tables: HashMap<String, usize>,
    /// Tables that marks count, and whose events did not come.
    absent: HashSet<String>,
    /// What topics have before the name of their table. `None` stands for topics with other names.
    prefixes: HashSet<Option<String>>,
    lacks_marks: bool,
    has_warned: bool,
    /// A changed key is a delete and an insert at one place in the log, and this may be the first.
    last_delete: Option<u64>,
    /// The time of the messages when the unfinished were last looked over.
    reviewed: i64,
}

struct Unfinished {
    /// By the number of the table.
    seen: Vec<(usize, u64)>,
    has_begun: bool,
    counts: Option<Vec<Count>>,
    /// Of its last message: the producer's time, and ours.
    time: (i64, Instant),
}

impl Transactions {
    pub(super) fn new(topics: Topics) -> Self {
        Self {
            topics,
            unfinished: HashMap::new(),
            open: 0,
            ended: VecDeque::new(),
            tables: HashMap::new(),
            absent: HashSet::new(),
            prefixes: HashSet::new(),
            lacks_marks: false,
            has_warned: false,
            last_delete: None,
            reviewed: i64::MIN,
        }
    }

    /// The first and the last such place in the next chunk, each as the number of messages before it.
    pub(super) fn cuts(&mut self, decoded: &Decoded, is_last: bool) -> Option<(usize, usize)> {
        let mut numbers = Vec::new();
        for (name, place) in &decoded.sources {
            let topic = &decoded.decoder.lanes[decoded.messages[*place].lane].topic;
            let (name, count) = (collection(name), self.tables.len());
            self.prefixes.insert(prefix_of(topic, &name).map(Into::into));
            self.absent.remove(&name);
            numbers.push(*self.tables.entry(name).or_insert(count));
        }
        let (mut cuts, now) = (None, Instant::now());
        let mut cut = |at: usize| cuts.get_or_insert((at, at)).1 = at;
        for (index, (outline, message)) in
            decoded.outlines.iter().zip(&decoded.messages).enumerate()
        {
            let time = message.record.time;
            if time.abs_diff(self.reviewed) > 1000 {
                self.reviewed = time;
                self.give_up(|it| {
                    let lacks_end = it.has_begun && it.counts.is_none();
                    time.saturating_sub(it.time.0)
                        > if lacks_end { PATIENCE_FOR_END } else { PATIENCE }
                });
            }
            let place = outline.logged.map(|(place, _)| place);
            if outline.source.is_some() && place != self.last_delete {
                self.last_delete = None;
            }
            if self.open == 0 && self.last_delete.is_none() {
                cut(index);
            }
            if outline.source.is_some() {
                self.last_delete = outline.logged.filter(|it| it.1).map(|it| it.0);
            }
            if let Some((id, role)) = &outline.role {
                self.note(*id, role, outline.source.map(|source| numbers[source]), (time, now));
            }
        }
        if is_last {
            let clock = chrono::Utc::now().timestamp_millis();
            self.last_delete = self.last_delete.filter(|_| !decoded.messages.is_empty());
            self.give_up(|it| {
                let is_old = clock.saturating_sub(it.time.0) > PATIENCE;
                is_old
                    && it.time.1.elapsed() > SHORTEST_WAIT
                    && !(it.has_begun && it.counts.is_none())
            });
        }
        if self.open == 0 && self.last_delete.is_none() {
            cut(decoded.messages.len());
        }
        cuts
    }

    fn note(&mut self, id: u64, role: &Role, table: Option<usize>, time: (i64, Instant)) {
        match role {
            Role::Row { is_last: true } => {
                self.ended.truncate(REMEMBERED_ENDS);
                self.ended.push_front(id);
                self.lacks_marks = false;
                return self.close(id);
            }
            Role::Row { .. } if !self.unfinished.contains_key(&id) && self.ended.contains(&id) => {
                return;
            }
            Role::Row { .. } | Role::Counts if self.lacks_marks => return,
            Role::Row { .. } | Role::Counts => {}
            Role::Begins | Role::Ends(_) => self.lacks_marks = false,
        }
        let new = Unfinished { seen: Vec::new(), has_begun: false, counts: None, time };
        let own = self.unfinished.entry(id).or_insert(new);
        own.time = time;
        match (role, table) {
            (Role::Begins, _) => own.has_begun = true,
            (Role::Ends(counts), _) => own.counts = Some(counts.clone()),
            (_, Some(table)) => {
                self.open += usize::from(own.seen.is_empty());
                match own.seen.iter_mut().find(|(known, _)| *known == table) {
                    Some((_, count)) => *count += 1,
                    None => own.seen.push((table, 1)),
                }
            }
            (_, None) => {}
        }
        let own = &self.unfinished[&id];
        if own.counts.is_some() && self.missing(own).next().is_none() {
            // The insert of a changed key would have been counted.
            self.last_delete = self.last_delete.filter(|_| own.seen.is_empty());
            self.close(id);
        }
    }

    /// The tables of which more events should come.
    fn missing<'a>(&'a self, own: &'a Unfinished) -> impl Iterator<Item = &'a str> {
        own.counts.iter().flatten().filter_map(|Count { data_collection: full, event_count }| {
            let name = full.rmatch_indices('.').nth(1).map_or(&**full, |(at, _)| &full[at + 1..]);
            let is_missing = match self.tables.get(name) {
                _ if self.absent.contains(name) => false,
                Some(table) => own.seen.iter().all(|it| it.0 != *table || it.1 < *event_count),
                None => {
                    self.prefixes.is_empty()
                        || self.prefixes.iter().any(|prefix| {
                            prefix
                                .as_ref()
                                .is_none_or(|prefix| self.topics.has(&format!("{prefix}{name}")))
                        })
                }
            };
            (is_missing && *event_count > 0).then_some(name)
        })
    }

    fn close(&mut self, id: u64) {
        self.open -= usize::from(self.unfinished.remove(&id).is_some_and(|it| !it.seen.is_empty()));
    }

    fn give_up(&mut self, is_overdue: impl Fn(&Unfinished) -> bool) {
        let overdue = Vec::from_iter(self.unfinished.extract_if(|_, own| is_overdue(own)));
        for (_, own) in overdue.iter().filter(|(_, own)| !own.seen.is_empty()) {
            self.open -= 1;
            let unseen = self.missing(own).filter(|name| !self.tables.contains_key(*name));
            let unseen = Vec::from_iter(unseen.map(String::from));
            self.absent.extend(unseen);
            self.lacks_marks |= own.counts.is_none() && !own.has_begun;
            if !std::mem::replace(&mut self.has_warned, true) {
                let what = match own.counts {
                    Some(_) => "some events of a transaction",
                    None => "the end of a transaction (for Debezium, see 'transaction-topic')",
                };
                tracing::warn!("the topics lack {what}, so a snapshot may hold only a part of one");
            }
        }
    }
}
