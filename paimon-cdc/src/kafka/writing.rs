//! Writes the rows of a chunk. A bad event is set aside, or stops its table.

use anyhow::{Result, anyhow, ensure};
use paimon_files::column_named;

use super::decoder::{Decoded, Part};
use super::follower::Follower;
use super::metadata;
use super::older_rows::Note;
use crate::events::convert::{Converted, Obstacle};
use crate::events::rejects::{Place, Rejects};
use crate::events::target::Target;
use crate::sync::TableId;

const SHARED_TRUNCATION: &str = "it is a TRUNCATE of only one of the tables that are merged here";

impl Follower<'_> {
    /// The chunk must be ready, and its faults dealt with.
    pub(super) async fn write(&mut self, mut decoded: Decoded) -> Result<()> {
        for part in std::mem::take(&mut decoded.parts) {
            let id = part.id;
            if self.takes_key() {
                self.stop_unless(id, part.check_key())?;
            }
            for step in part.steps {
                if self.lake.is_following(id) {
                    let fault = self.write_step(id, step, &decoded).await?;
                    self.stop_unless(id, fault.map_or(Ok(()), Err))?;
                }
            }
        }
        // Only a table that exists can store a note.
        for (id, topic) in std::mem::take(&mut self.notes) {
            match self.tables.contains(&self.lake.first_shard(id)) {
                true => {
                    Note { topic: Some(topic), ..Note::of(self.lake, id) }.store(self.lake, id)?
                }
                false => self.notes.push((id, topic)),
            }
        }
        Ok(())
    }

    /// Gives the fault that stops the table.
    async fn write_step(
        &mut self,
        id: TableId,
        step: Converted,
        decoded: &Decoded,
    ) -> Result<Option<anyhow::Error>> {
        let Converted { target, rows, events, obstacle } = step;
        let (rejects, mut stop) = (&mut self.rejects, None);
        let mut refuse = |place, fault| {
            stop = reject(rejects, decoded, place, fault)?;
            Ok(stop.is_none())
        };
        let mut rows = rows?;
        rows.columns.extend(metadata::arrays(&self.request, decoded, &events));
        self.feeds.entry(id).or_default().write(self.lake, id, &rows, &events, &mut refuse).await?;
        if !events.is_empty() {
            self.tables.insert(id);
        }
        let fault = match obstacle.filter(|_| stop.is_none()) {
            Some((place, Obstacle::Bad(fault))) => (place, fault),
            Some((place, Obstacle::Truncates)) if self.lake.shards(id).len() > 1 => {
                (place, anyhow!(SHARED_TRUNCATION))
            }
            Some((_, Obstacle::Truncates)) => return self.lake.truncate(id).await.map(|()| None),
            _ => return Ok(stop),
        };
        let stop = reject(&mut self.rejects, decoded, fault.0, fault.1)?;
        Ok(stop.map(|fault| match target.schema.primary_keys.is_empty() {
            true => {
                anyhow!("{fault:#}; once it is dropped, --primary_keys can make it anew with a key")
            }
            false => fault,
        }))
    }
}

/// Sets a bad event aside, or else gives its fault with its place in Kafka.
pub(super) fn reject(
    rejects: &mut Option<Rejects>,
    decoded: &Decoded,
    place: usize,
    fault: anyhow::Error,
) -> Result<Option<anyhow::Error>> {
    let message = &decoded.messages[place];
    let (lane, offset) = (&decoded.decoder.lanes[message.lane], message.record.offset);
    let (topic, partition) = (lane.topic.clone(), lane.number);
    let Some(rejects) = rejects else {
        return Ok(Some(anyhow!(
            "topic {topic}, partition {partition}, offset {offset}: {fault:#}; --rejects FILE sets such events aside"
        )));
    };
    if rejects.count == 0 {
        tracing::warn!("bad events go to the file of --rejects, such as this one: {fault:#}");
    }
    let place = Place::Kafka { topic, partition, offset };
    rejects.add(place, format!("{fault:#}"), &decoded.decoder.shown(message)).map(|()| None)
}

impl Part {
    /// Fails if rows that the source keeps apart would replace each other.
    fn check_key(&self) -> Result<()> {
        let Target { schema, in_key, .. } = &*self.view.target;
        let is_kept = |name: &String| column_named(schema, name).is_some_and(|at| in_key[at]);
        for key in [&self.key, &self.last_key].into_iter().flatten() {
            ensure!(
                schema.primary_keys.is_empty() || key.iter().all(is_kept),
                "its key is ({0}), and the source's is ({1}); if that is meant, give --primary_keys {0}",
                schema.primary_keys.join(","),
                key.join(",")
            );
        }
        Ok(())
    }
}
