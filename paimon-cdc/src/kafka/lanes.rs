//! Finds the partitions to read, and where to begin in each.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};

use super::client::{Cluster, Moment, Partition, Topic};
use super::offsets::{Offsets, TopicOffsets};
use super::settings::{Settings, Startup, Topics};

/// One partition of one topic.
#[derive(Clone)]
pub(super) struct Lane {
    pub topic: String,
    /// As in [`TopicOffsets`].
    pub id: String,
    pub era: u32,
    pub number: usize,
    /// The offsets between which it had something to read when it was found.
    pub start: i64,
    pub end: i64,
    /// It starts at its earliest record, and Kafka has removed others before that.
    pub is_cut: bool,
    /// It was not asked for, and only tells where the source's transactions end.
    pub has_only_marks: bool,
}

pub(super) fn id_of(topic: &Topic) -> String {
    if topic.id == [0; 16] { String::new() } else { hex::encode(&topic.id[..4]) }
}

pub(super) fn is_same_topic(id: &str, other: &str) -> bool {
    id == other || id.is_empty() || other.is_empty()
}

/// Those that were asked for, and those that mark their transactions.
pub(super) async fn topics(cluster: &mut Cluster, settings: &Settings) -> Result<Vec<Topic>> {
    let names = match &settings.topics {
        Topics::Matching(_) => None,
        Topics::Named(names) => {
            let marks = names.iter().filter_map(|name| settings.transaction_topic_of(name));
            let all = indexmap::IndexSet::<String>::from_iter(names.iter().cloned().chain(marks));
            Some(Vec::from_iter(all))
        }
    };
    let mut found = cluster.topics(names.as_deref(), |name| !settings.topics.has(name)).await?;
    let asked = found.iter().filter(|topic| settings.topics.has(&topic.name));
    let marks: HashSet<_> =
        asked.filter_map(|topic| settings.transaction_topic_of(&topic.name)).collect();
    found.retain(|topic| settings.topics.has(&topic.name) || marks.contains(&topic.name));
    Ok(found)
}

/// Where reading begins.
pub(super) struct Origin {
    /// `None` in the very first run.
    pub stored: Option<Offsets>,
    /// Reads all that Kafka still has, since some table lacks what came before `stored`.
    pub rewinds: bool,
}

impl Origin {
    /// Fails if records that the tables lack are gone, unless the settings name this very position.
    pub(super) async fn lanes(
        &self,
        cluster: &mut Cluster,
        settings: &Settings,
        partitions: &[Partition<'_>],
    ) -> Result<Vec<Lane>> {
        let firsts = cluster.offsets(partitions, Moment::Earliest).await?;
        let chosen = match self.stored {
            None => {
                let asked = partitions.iter().filter(|it| settings.topics.has(&it.topic.name));
                startup(cluster, &settings.startup, &Vec::from_iter(asked.copied())).await?
            }
            Some(_) => Vec::new(),
        };
        let mut chosen = chosen.into_iter();
        let ends = cluster.offsets(partitions, Moment::Latest).await?;
        let stored = |it: &Partition<'_>| self.stored.as_ref()?.topics.get(&it.topic.name);
        let mut renewed = HashMap::new();
        for (partition @ Partition { topic, number }, end) in partitions.iter().zip(&ends) {
            let Some(TopicOffsets { id, next, .. }) = stored(partition) else { continue };
            if !is_same_topic(id, &id_of(topic)) || next.len() > topic.leaders.len() {
                renewed.insert(&topic.name, "was deleted and made anew");
            } else if next.get(*number).is_some_and(|next| next > end) {
                renewed.insert(&topic.name, "ends before what the tables already hold of it");
            }
        }
        let (mut lanes, mut losses) = (Vec::new(), indexmap::IndexSet::new());
        for (index, partition @ Partition { topic, number }) in partitions.iter().enumerate() {
            let (name, first, end) = (&topic.name, firsts[index], ends[index]);
            let has_only_marks = !settings.topics.has(name);
            let mut era = stored(partition).map_or(0, |stored| stored.era);
            let (start, loss) = match (stored(partition), renewed.get(name)) {
                (_, Some(what)) => {
                    era += 1;
                    (first, Some(format!("topic {name} {what}")))
                }
                (Some(stored), None) => {
                    let next = stored.next.get(*number).copied().unwrap_or(0);
                    let loss = (next < first).then(|| {
                        format!(
                            "Kafka has removed offsets {next} to {} of topic {name}, partition \
                             {number}, which the tables lack",
                            first - 1
                        )
                    });
                    (if self.rewinds { first } else { next.max(first) }, loss)
                }
                (None, None) => {
                    let start = if has_only_marks { None } else { chosen.next().flatten() };
                    let start = start.unwrap_or(first);
                    ensure!(
                        (first..=end).contains(&start),
                        "cannot start at offset {start} of topic {name}, partition {number}: it \
                         goes from {first} to {end}"
                    );
                    (start, None)
                }
            };
            losses.extend(loss.filter(|_| !has_only_marks));
            let (topic, id, number) = (name.clone(), id_of(topic), *number);
            lanes.push(Lane {
                topic,
                id,
                era,
                number,
                start,
                end,
                is_cut: start == first && first > 0,
                has_only_marks,
            });
        }
        if let Some((loss, stored)) = losses.first().zip(self.stored.as_ref()) {
            let more = match losses.len() - 1 {
                0 => String::new(),
                more => format!(" (and {more} more like it)"),
            };
            let word = format!("{:08x}", crc32fast::hash(stored.to_string().as_bytes()));
            ensure!(
                settings.skips_lost.as_ref() == Some(&word),
                "{loss}{more}; have the producer send its tables again, or do without those \
                 changes; then go on from the earliest record with --kafka_conf \
                 skip-lost-records={word}"
            );
            losses.iter().for_each(|loss| tracing::warn!("going on although {loss}"));
        }
        Ok(lanes)
    }
}

/// `None` is the earliest offset.
async fn startup(
    cluster: &mut Cluster,
    startup: &Startup,
    partitions: &[Partition<'_>],
) -> Result<Vec<Option<i64>>> {
    let ends = cluster.offsets(partitions, Moment::Latest).await?;
    Ok(match startup {
        Startup::Earliest => vec![None; partitions.len()],
        Startup::Latest => ends.into_iter().map(Some).collect(),
        Startup::Time(time) => {
            let found = cluster.offsets(partitions, Moment::Time(*time)).await?.into_iter();
            found.zip(ends).map(|(at, end)| Some(if at < 0 { end } else { at })).collect()
        }
        Startup::Offsets(offsets) => {
            let is_known = |number: &&usize| partitions.iter().any(|it| it.number == **number);
            if let Some(number) = offsets.keys().find(|number| !is_known(number)) {
                bail!(
                    "'scan.startup.specific-offsets' names partition {number}, which is not there"
                );
            }
            partitions.iter().map(|partition| offsets.get(&partition.number).copied()).collect()
        }
        Startup::Group(group, otherwise) => {
            let committed = cluster.offsets_of(group).await?;
            let offset = |(Partition { topic, number }, end): (&Partition<'_>, i64)| match (
                committed.get(&(topic.name.clone(), *number)),
                otherwise.as_deref(),
            ) {
                (Some(offset), _) => Ok(Some(*offset)),
                (None, Some(Startup::Latest)) => Ok(Some(end)),
                (None, Some(_)) => Ok(None),
                (None, None) => {
                    bail!("group {group} has no offset in topic {}, partition {number}", topic.name)
                }
            };
            partitions.iter().zip(ends).map(offset).collect::<Result<_>>()?
        }
    })
}
