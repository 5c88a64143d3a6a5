//! Parses a chunk of messages, sorts its events by table, and converts them. No I/O.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;

use super::lanes::Lane;
use super::queue::Message;
use super::registry::Schemas;
use super::routes::{Routes, View};
use super::transactions::Outline;
use crate::Format;
use crate::events::convert::{Converted, Obstacle, convert};
use crate::events::event::{Change, Event, NamedTable, Parser, parse};
use crate::events::keys;
use crate::sync::{SourceName, TableId};

#[derive(Clone)]
pub(super) struct Decoder {
    pub format: Format,
    /// For Avro.
    pub schemas: Option<Arc<Schemas>>,
    pub lanes: Arc<Vec<Lane>>,
    pub routes: Arc<Routes>,
}

/// The place of an event is the index of its message.
pub(super) struct Decoded {
    pub decoder: Decoder,
    pub messages: Vec<Message>,
    /// For each message.
    pub outlines: Vec<Outline>,
    /// The source's tables that the events name, each with the place of its first.
    pub sources: Vec<(SourceName, usize)>,
    /// Only of the tables that have a route.
    pub parts: Vec<Part>,
    /// Of the messages that are no events.
    pub faults: Vec<(usize, anyhow::Error)>,
    /// When the source made the last change.
    pub time: Option<i64>,
}

/// The events of one table of the lake.
pub(super) struct Part {
    pub id: TableId,
    pub view: Arc<View>,
    /// The source's key at the first and the last event, if they tell it.
    pub key: Option<Vec<String>>,
    pub last_key: Option<Vec<String>>,
    /// The schema of the event that needs a growth, or else of the first that has a new row.
    pub types: Option<String>,
    /// Each goes on after the obstacle of the one before. None follows one that needs a growth.
    pub steps: Vec<Converted>,
}

/// An event as JSON, with its schema if that is kept apart.
type Text<'a> = (Cow<'a, [u8]>, Option<&'a str>);

impl Decoder {
    pub(super) fn decode(self, messages: Vec<Message>) -> Decoded {
        let mut decoded = Decoded {
            decoder: self.clone(),
            messages: Vec::new(),
            outlines: Vec::new(),
            sources: Vec::new(),
            parts: Vec::new(),
            faults: Vec::new(),
            time: None,
        };
        let order = self.fill(&mut decoded, &messages);
        let mut messages = Vec::from_iter(messages.into_iter().map(Some));
        decoded.messages = order.iter().filter_map(|index| messages[*index].take()).collect();
        decoded
    }

    /// Gives the indexes of the messages in the order of their places.
    fn fill(&self, decoded: &mut Decoded, messages: &[Message]) -> Vec<usize> {
        let texts = Vec::from_iter(messages.iter().map(|message| self.text(message)));
        let mut parser = Parser::new(self.format);
        let mut events = Vec::with_capacity(messages.len());
        for (text, message) in texts.iter().zip(messages) {
            let event = match text {
                Ok((json, schema)) => parser.event(json).map(|event| {
                    let time = Some(message.record.time);
                    event.map(|it| Event {
                        types: schema.or(it.types),
                        time: it.time.or(time),
                        ..it
                    })
                }),
                Err(fault) => Err(anyhow::anyhow!("{fault:#}")),
            };
            // Such a topic may be a table that just has its name.
            let is_mark = |event: &Event<'_>| event.table == NamedTable::default();
            events.push(match self.lanes[message.lane].has_only_marks {
                true => {
                    Ok(event.ok().flatten().filter(|it| is_mark(it) && it.first_change().is_none()))
                }
                false => event,
            });
        }
        let mut outlines = Vec::from_iter(events.iter().map(|it| Outline::of(it.as_ref().ok())));
        let order = Outline::order(&mut outlines, messages, self.lanes.len());

        let mut named = HashMap::new();
        let mut tables = IndexMap::<TableId, (&Arc<View>, Vec<_>)>::new();
        let mut last = None;
        for (place, &index) in order.iter().enumerate() {
            let (message, mut outline) = (&messages[index], std::mem::take(&mut outlines[index]));
            match std::mem::replace(&mut events[index], Ok(None)) {
                Err(fault) => decoded.faults.push((place, fault)),
                Ok(Some(event)) if !event.changes.as_ref().is_ok_and(Vec::is_empty) => {
                    // An event that names no table is of its topic's.
                    let lane = Some(message.lane).filter(|_| event.table.0[2].is_none());
                    let name = (event.table, lane);
                    let (source, route) = match last {
                        Some((known, found)) if known == name => found,
                        _ => *named.entry(name).or_insert_with(|| {
                            self.route(event.table, message.lane, place, &mut decoded.sources)
                        }),
                    };
                    last = Some((name, (source, route)));
                    (outline.source, decoded.time) = (Some(source), event.time);
                    if let Some((id, view)) = route
                        && view
                            .lacks
                            .get(message.lane)
                            .is_none_or(|it| message.record.offset >= *it)
                    {
                        tables.entry(id).or_insert((view, Vec::new())).1.push((place, event));
                    }
                }
                Ok(_) => {}
            }
            decoded.outlines.push(outline);
        }
        for (id, (view, events)) in tables {
            let has_rows =
                |event: &Event<'_>| !matches!(event.first_change(), None | Some(Change::Truncate));
            let rows = events.iter().filter(|(_, event)| has_rows(event));
            let [key, last_key] = [rows.clone().next(), rows.clone().next_back()].map(|found| {
                found.and_then(|(place, event)| self.key(event, &messages[order[*place]]))
            });
            let (steps, types) = self.convert(events, view);
            decoded.parts.push(Part { id, view: view.clone(), key, last_key, types, steps });
        }
        order
    }

    /// The index of a table among the `sources`, to which it is added, and where its events go.
    fn route(
        &self,
        table: NamedTable<'_>,
        lane: usize,
        place: usize,
        sources: &mut Vec<(SourceName, usize)>,
    ) -> (usize, Option<(TableId, &Arc<View>)>) {
        let topic = || self.lanes[lane].topic.clone();
        let name = table.name();
        let name = name.unwrap_or_else(|| SourceName {
            database: String::new(),
            schema: None,
            table: topic(),
        });
        let id = self.routes.sources.get(&name).copied().flatten();
        sources.push((name, place));
        (sources.len() - 1, id.and_then(|id| Some((id, self.routes.views.get(&id)?))))
    }

    fn convert(
        &self,
        events: Vec<(usize, Event<'_>)>,
        view: &View,
    ) -> (Vec<Converted>, Option<String>) {
        let is_new = |it: &&(_, Event<'_>)| {
            matches!(it.1.first_change(), Some(Change::Insert(_) | Change::Update(..)))
        };
        let first =
            events.iter().find(is_new).and_then(|it| it.1.types).filter(|_| !view.is_declared);
        let (mut events, mut steps, mut last) = (events.into_iter(), Vec::new(), None);
        loop {
            let rest = events.by_ref().inspect(|(_, event)| last = event.types);
            let step =
                convert(rest.map(|(place, event)| (place, Ok(event))), self.format, &view.target);
            let types = match step.obstacle {
                None => Some(first),
                Some((_, Obstacle::Grows(..))) => Some(last),
                Some(_) => None,
            };
            steps.push(step);
            if let Some(types) = types {
                return (steps, types.map(Into::into));
            }
        }
    }

    fn text<'a>(&'a self, message: &'a Message) -> Result<Text<'a>> {
        if let Some(value) = &message.record.value {
            return self.json(value);
        }
        // A tombstone only repeats the delete before it, unless compaction has removed that.
        let table = self.routes.own_topics.get(&self.lanes[message.lane].topic);
        let is_alone = message.follows_gap && self.format == Format::DebeziumJson;
        let deletion = match table.zip(message.record.key.as_ref()).filter(|_| is_alone) {
            Some((table, key)) => {
                self.json(key).map(|(key, schema)| keys::deletion(&key, schema, table))?
            }
            None => None,
        };
        Ok((deletion.unwrap_or_default().into_bytes().into(), None))
    }

    fn json<'a>(&'a self, part: &'a [u8]) -> Result<Text<'a>> {
        let Some(schemas) = &self.schemas else { return Ok((part.into(), None)) };
        let (schema, datum) = schemas.open(part)?;
        let mut json = Vec::with_capacity(4 * datum.len());
        schema.write_json(datum, &mut json)?;
        Ok((json.into(), Some(&schema.connect)))
    }

    fn key(&self, event: &Event<'_>, message: &Message) -> Option<Vec<String>> {
        match (event.key, &message.record.key) {
            (Some(names), _) => parse(names).ok(),
            (None, Some(key)) if self.format != Format::CanalJson => {
                keys::columns(self.format, &self.json(key).ok()?.0)
            }
            (None, _) => (self.format != Format::MaxwellJson).then(Vec::new),
        }
    }

    /// What the file of rejects shows of a message.
    pub(super) fn shown(&self, message: &Message) -> Vec<u8> {
        let raw = message.record.value.as_deref().unwrap_or_default();
        self.text(message)
            .map_or_else(|_| hex::encode(raw).into_bytes(), |(json, _)| json.into_owned())
    }
}
