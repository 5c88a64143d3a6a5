//! A position in Kafka, as tables store it: `orders@5c1e07aa=120,0,97 users@e3b0c442=8 (2/41d9b7e3)`.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};

#[derive(Clone, Default, PartialEq)]
pub(super) struct Offsets {
    pub topics: BTreeMap<String, TopicOffsets>,
    /// How many tables it speaks for, and a checksum of the flags that chose them. A table that has
    /// been dropped, or that other flags take, needs the earlier records too.
    pub tables: usize,
    pub flags: u32,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct TopicOffsets {
    /// The start of Kafka's id for the topic, or nothing if it has none.
    pub id: String,
    /// How often the topic was made anew, after which its old offsets mean nothing.
    pub era: u32,
    /// For each partition, the first offset that has not been applied.
    pub next: Vec<i64>,
}

impl Offsets {
    /// The position that covers both.
    pub(super) fn later(mut self, other: Self) -> Self {
        for (name, theirs) in other.topics {
            let ours = self.topics.entry(name).or_default();
            if theirs.era > ours.era {
                *ours = theirs;
            } else if theirs.era == ours.era {
                ours.id = std::mem::take(&mut ours.id).max(theirs.id);
                ours.next.resize(ours.next.len().max(theirs.next.len()), 0);
                ours.next.iter_mut().zip(theirs.next).for_each(|(a, b)| *a = b.max(*a));
            }
        }
        self
    }

    /// The position that both cover.
    pub(super) fn earlier(mut self, other: &Self) -> Self {
        self.topics.retain(|name, ours| {
            let Some(theirs) = other.topics.get(name) else { return false };
            if theirs.era < ours.era {
                *ours = theirs.clone();
            } else if theirs.era == ours.era {
                ours.next.truncate(theirs.next.len());
                ours.next.iter_mut().zip(&theirs.next).for_each(|(a, b)| *a = *b.min(a));
            }
            true
        });
        self
    }
}

impl fmt::Display for Offsets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, TopicOffsets { id, era, next }) in &self.topics {
            write!(f, "{name}@{id}")?;
            if *era > 0 {
                write!(f, "+{era}")?;
            }
            for (index, offset) in next.iter().enumerate() {
                write!(f, "{}{offset}", if index > 0 { ',' } else { '=' })?;
            }
            f.write_str(" ")?;
        }
        write!(f, "({}/{:08x})", self.tables, self.flags)
    }
}

impl FromStr for Offsets {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let topic = |text: &str| {
            let (name, rest) = text.split_once('@')?;
            let (id, next) = rest.split_once('=')?;
            let (id, era) = id.split_once('+').unwrap_or((id, "0"));
            let next = next.split(',').map(|offset| offset.parse().ok()).collect::<Option<_>>()?;
            Some((name.into(), TopicOffsets { id: id.into(), era: era.parse().ok()?, next }))
        };
        let whole = || {
            let (topics, rest) = text.strip_suffix(')')?.split_once('(')?;
            let (tables, flags) = rest.split_once('/')?;
            let topics = topics.split_whitespace().map(topic).collect::<Option<_>>()?;
            Some(Self {
                topics,
                tables: tables.parse().ok()?,
                flags: u32::from_str_radix(flags, 16).ok()?,
            })
        };
        whole().with_context(|| format!("the tables' position is not of Kafka: {text}"))
    }
}
