//! Takes the decoded chunks in order, and commits between the source's transactions.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::decoder::{Decoded, Decoder};
use super::lanes::Lane;
use super::offsets::{Offsets, TopicOffsets};
use super::older_rows::Note;
use super::queue::Message;
use super::routes::{Routes, View};
use super::tables::committed;
use super::transactions::Transactions;
use super::writing::reject;
use super::{Arrival, Kafka};
use crate::events::feed::Feed;
use crate::events::rejects::Rejects;
use crate::sync::{Lake, SyncRequest, TableId};

/// So much of an unfinished transaction waits in memory, and lets those before it be committed.
const HELD_BYTES: usize = 8 << 20;
/// How long `--once` waits for the rest of a transaction.
const LAST_WAIT: Duration = Duration::from_secs(40);

pub(super) struct Follower<'a> {
    pub lake: &'a mut Lake,
    pub request: Arc<SyncRequest>,
    pub lanes: Arc<Vec<Lane>>,
    pub routes: Arc<Mutex<Arc<Routes>>>,
    pub feeds: HashMap<TableId, Feed>,
    pub rejects: Option<Rejects>,
    /// The tables that have a commit of this job, or get one with the next round.
    pub tables: BTreeSet<TableId>,
    /// The source's tables that earlier runs have met.
    pub earlier_sources: BTreeSet<TableId>,
    /// Source tables whose own topics are yet to be stored.
    pub notes: Vec<(TableId, String)>,
    /// Whether the lake has a part of a transaction.
    pub is_inside: bool,
    /// The stored position, for the topics that are not read now.
    base: Offsets,
    /// For each lane, the first offset that the lake does not have.
    next: Vec<i64>,
    transactions: Transactions,
    held: Vec<Message>,
}

impl<'a> Follower<'a> {
    pub(super) fn new(
        kafka: &Kafka,
        lake: &'a mut Lake,
        base: Offsets,
        lanes: Arc<Vec<Lane>>,
    ) -> Result<Self> {
        let own_topic = |id| Some((Note::of(lake, id).topic?, lake.name(id).clone()));
        let own_topics = lake.tables().into_iter().filter_map(own_topic).collect();
        let rejects = kafka.request.rejects.clone().map(|path| Rejects::open(path, |_| true));
        Ok(Self {
            request: kafka.request.clone(),
            routes: Arc::new(Mutex::new(Arc::new(Routes { own_topics, ..Routes::default() }))),
            feeds: HashMap::new(),
            rejects: rejects.transpose()?,
            tables: committed(lake),
            earlier_sources: lake.tables().into_iter().collect(),
            notes: Vec::new(),
            is_inside: false,
            base,
            next: lanes.iter().map(|lane| lane.start).collect(),
            transactions: Transactions::new(kafka.settings.topics.clone()),
            held: Vec::new(),
            lanes,
            lake,
        })
    }

    pub(super) async fn start(&mut self) -> Result<Offsets> {
        let start = self.position();
        self.lake.create_database().await?;
        self.lake.start_at(&start.to_string());
        Ok(start)
    }

    pub(super) fn position(&self) -> Offsets {
        let mut position = Offsets { tables: self.tables.len(), ..self.base.clone() };
        for (Lane { topic, id, era, number, .. }, next) in self.lanes.iter().zip(&self.next) {
            if *number == 0 {
                let offsets = TopicOffsets { id: id.clone(), era: *era, next: Vec::new() };
                position.topics.insert(topic.clone(), offsets);
            }
            position.topics.get_mut(topic).into_iter().for_each(|topic| topic.next.push(*next));
        }
        position
    }

    pub(super) async fn follow(&mut self, mut arrivals: mpsc::Receiver<Arrival>) -> Result<()> {
        let goals = Vec::from_iter(self.lanes.iter().map(|lane| lane.end));
        let mut has_seen_all = None::<Instant>;
        loop {
            let mut is_last = false;
            tokio::select! {
                arrival = arrivals.recv() => match arrival.context("the reading of Kafka has ended")? {
                    Ok(chunk) => {
                        is_last = chunk.1;
                        self.take(chunk.0.await?, is_last).await?;
                    }
                    Err(error) => return self.commit().await.and(Err(error)),
                },
                () = self.lake.wake(), if !self.is_inside => {}
            }
            if is_last {
                has_seen_all.get_or_insert_with(Instant::now);
                self.lake.caught_up();
            }
            let has_arrived =
                !self.is_inside && self.next.iter().zip(&goals).all(|(at, goal)| at >= goal);
            let gives_up = is_last && has_seen_all.is_some_and(|since| since.elapsed() > LAST_WAIT);
            if self.request.once && gives_up && !has_arrived {
                tracing::warn!(
                    "Kafka lacks the end of a transaction, which is left to the next run"
                );
            }
            let ends = self.request.once && (has_arrived || gives_up)
                || self.lake.is_stopping() && (is_last || !self.is_inside);
            if ends || self.lake.is_due() {
                self.commit().await?;
            }
            if ends {
                return Ok(());
            }
        }
    }

    /// Unless a transaction is open.
    pub(super) async fn commit(&mut self) -> Result<()> {
        if self.is_inside {
            return Ok(());
        }
        self.rejects.as_mut().map(Rejects::sync).transpose()?;
        let position = self.position().to_string();
        self.lake.commit(&position).await
    }

    async fn take(&mut self, decoded: Decoded, is_last: bool) -> Result<()> {
        self.add_lanes(&decoded.decoder.lanes)?;
        let (cuts, length) = (self.transactions.cuts(&decoded, is_last), decoded.messages.len());
        let ends_clean = cuts.is_some_and(|(_, last)| last == length);
        let wants_cut = is_last || self.lake.is_due();
        let may_alter_inside = self.is_inside && cuts.is_some() && !self.is_ready(&decoded);
        let can_wait = cuts.is_some() || !self.is_inside;
        if self.held.is_empty() && !may_alter_inside && (ends_clean || !(wants_cut && can_wait)) {
            self.apply(decoded).await?;
            self.is_inside = !ends_clean;
            return Ok(());
        }
        let (decoder, before) = (decoded.decoder, self.held.len());
        self.held.extend(decoded.messages);
        if let Some((first, last)) = cuts {
            let rest = self.held.split_off(before + last);
            let mut head = std::mem::replace(&mut self.held, rest);
            let middle = if self.is_inside { head.split_off(before + first) } else { Vec::new() };
            for messages in [head, middle] {
                if !messages.is_empty() {
                    self.apply(self.decode(decoder.clone(), messages).await?).await?;
                }
                self.is_inside = false;
            }
        } else if self.held.iter().map(Message::size).sum::<usize>() > HELD_BYTES {
            self.commit().await?;
            let messages = std::mem::take(&mut self.held);
            self.apply(self.decode(decoder, messages).await?).await?;
            self.is_inside = true;
        }
        Ok(())
    }

    fn add_lanes(&mut self, lanes: &Arc<Vec<Lane>>) -> Result<()> {
        if lanes.len() > self.lanes.len() {
            self.next.extend(lanes[self.lanes.len()..].iter().map(|lane| lane.start));
            self.lanes = lanes.clone();
            let views = self.routes.lock().views.clone();
            for (id, view) in views {
                let view = View { target: view.target.clone(), lacks: self.lacks(id)?, ..*view };
                self.change_routes(|routes| _ = routes.views.insert(id, Arc::new(view)));
            }
        }
        Ok(())
    }

    /// With the routes as they are now.
    pub(super) fn decode(
        &self,
        decoder: Decoder,
        messages: Vec<Message>,
    ) -> impl Future<Output = Result<Decoded>> + use<> {
        let decoder = Decoder { routes: self.routes.lock().clone(), ..decoder };
        async { Ok(tokio::task::spawn_blocking(move || decoder.decode(messages)).await?) }
    }

    async fn apply(&mut self, decoded: Decoded) -> Result<()> {
        let Some(last) = decoded.messages.last() else { return Ok(()) };
        let time = decoded.time.or(Some(last.record.time));
        let mut decoded = self.prepare(decoded).await?;
        for (place, fault) in std::mem::take(&mut decoded.faults) {
            // It might be of any table.
            if let Some(fault) = reject(&mut self.rejects, &decoded, place, fault)? {
                return self.commit().await.and(Err(fault));
            }
        }
        for Message { lane, record, .. } in &decoded.messages {
            self.next[*lane] = record.offset + 1;
        }
        self.write(decoded).await?;
        self.lake.end_transaction(time);
        Ok(())
    }
}
