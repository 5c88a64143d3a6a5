//! Finds, creates and alters the tables of a chunk.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};

use super::decoder::{Decoded, Part};
use super::follower::Follower;
use super::metadata;
use super::offsets::Offsets;
use super::older_rows::Note;
use super::queue::Message;
use super::routes::{Routes, View, collection, prefix_of};
use crate::Format;
use crate::events::convert::Obstacle;
use crate::events::rejects::Rejects;
use crate::events::target::{Growth, Target, settle_keys};
use crate::sync::{Lake, SourceName, TableId, ends_run, outage};

/// One id for each table of the lake that the job has committed to.
pub(super) fn committed(lake: &Lake) -> BTreeSet<TableId> {
    let known = lake.tables().into_iter().filter(|id| lake.position_of(*id).is_some());
    known.map(|id| lake.first_shard(id)).collect()
}

impl Part {
    fn growth(&self) -> Option<&Growth> {
        match &self.steps.last()?.obstacle {
            Some((_, Obstacle::Grows(growth, _))) => Some(growth),
            _ => None,
        }
    }

    fn needs_declaration(&self) -> bool {
        let has_rows = || self.steps.iter().any(|step| !step.events.is_empty());
        self.growth().is_some() || !self.view.is_declared && has_rows()
    }
}

impl Follower<'_> {
    pub(super) fn change_routes(&self, change: impl FnOnce(&mut Routes)) {
        change(Arc::make_mut(&mut *self.routes.lock()));
    }

    /// Whether it was converted for the tables as they are, and needs no change to them.
    pub(super) fn is_ready(&self, decoded: &Decoded) -> bool {
        let (now, then) = (self.routes.lock(), &decoded.decoder.routes);
        let is_fit = |part: &Part| {
            let is_current = |view| Arc::ptr_eq(view, &part.view) && !part.needs_declaration();
            now.views.get(&part.id).is_none_or(is_current)
        };
        let has_gap = || decoded.messages.iter().any(|message| message.follows_gap);
        // A table gets its view a moment after its name is known.
        let had_view = |id| then.views.contains_key(id) || !now.views.contains_key(id);
        let had_route =
            |name| then.sources.get(name).is_some_and(|id| id.as_ref().is_none_or(had_view));
        decoded.sources.iter().all(|(name, _)| had_route(name))
            && decoded.parts.iter().all(is_fit)
            && (now.own_topics.len() == then.own_topics.len() || !has_gap())
    }

    /// Changes the tables before any row of the chunk is written, since that may need a commit.
    pub(super) async fn prepare(&mut self, mut decoded: Decoded) -> Result<Decoded> {
        while !self.is_ready(&decoded) {
            for (name, place) in &decoded.sources {
                if !self.routes.lock().sources.contains_key(name) {
                    self.meet(name, &decoded.messages[*place]).await?;
                }
            }
            for part in decoded.parts.iter().filter(|part| part.needs_declaration()) {
                let view = self.routes.lock().views.get(&part.id).cloned();
                if view.is_some_and(|view| Arc::ptr_eq(&view, &part.view)) {
                    let declared = self.declare(part, decoded.decoder.format).await;
                    self.stop_unless(part.id, declared)?;
                }
            }
            decoded = self.decode(decoded.decoder, decoded.messages).await?;
        }
        Ok(decoded)
    }

    pub(super) fn takes_key(&self) -> bool {
        self.request.primary_keys.is_empty() && self.request.sync_primary_keys_from_source_schema
    }

    pub(super) fn stop_unless(&mut self, id: TableId, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if ends_run(&error) => return Err(error),
            Err(error) => self.lake.stop(id, format!("{error:#}")),
            Ok(()) => {}
        }
        if !self.lake.is_following(id) {
            self.change_routes(|routes| _ = routes.views.remove(&id));
        }
        Ok(())
    }

    async fn meet(&mut self, name: &SourceName, first: &Message) -> Result<()> {
        let own = self.lake.table(name);
        let id = own.map(|own| self.lake.first_shard(own));
        self.change_routes(|routes| _ = routes.sources.insert(name.clone(), id));
        let Some((own, id)) = own.zip(id) else { return Ok(()) };
        ensure!(
            self.earlier_sources.contains(&own)
                || self.lacks(id)?[first.lane] <= first.record.offset,
            "{name} would join a table that has passed its first events; drop that table, so that it \
             is made anew, or leave {name} out"
        );
        let topic = &self.lanes[first.lane].topic;
        if prefix_of(topic, &collection(name)).is_some() {
            self.change_routes(|routes| _ = routes.own_topics.insert(topic.clone(), name.clone()));
            self.notes.push((own, topic.clone()));
        }
        let is_new = !self.routes.lock().views.contains_key(&id) && self.lake.is_following(id);
        let looked = if is_new {
            self.look(id, &[]).await.and_then(|it| self.show(id, it, false))
        } else {
            Ok(())
        };
        self.stop_unless(id, looked)
    }

    /// The table as it is now. `key` is the source's, if that is known.
    async fn look(&mut self, id: TableId, key: &[String]) -> Result<Target> {
        let (table, request) = (self.lake.find(id).await?, &self.request);
        let target = table.map(|table| Target::of(table.schema(), |name| request.origin_of(name)));
        let mut target = target.transpose()?.unwrap_or_default();
        (target.mappings, target.spells_fine_times) = (request.type_mapping.clone(), true);
        let mut fields = target.schema.fields.iter().zip(&target.in_key);
        if !key.is_empty() && fields.any(|(field, in_key)| *in_key && !key.contains(&field.name)) {
            target.narrower_key = Some(key.to_vec());
        }
        Ok(target)
    }

    /// Has the table's next events converted for `target`.
    fn show(&mut self, id: TableId, mut target: Target, is_declared: bool) -> Result<()> {
        let last = Note::of(self.lake, id).last_field;
        let is_new = |at: &usize| last.is_some_and(|last| target.schema.fields[*at].id > last);
        target.unfilled = target.filled.iter().copied().filter(is_new).collect();
        let view = View { target: Arc::new(target), lacks: self.lacks(id)?, is_declared };
        self.change_routes(|routes| _ = routes.views.insert(id, Arc::new(view)));
        Ok(())
    }

    pub(super) fn lacks(&self, id: TableId) -> Result<Vec<i64>> {
        let held =
            self.lake.position_of(id).map(str::parse::<Offsets>).transpose()?.unwrap_or_default();
        let topics = self.lanes.iter().map(|lane| (lane, held.topics.get(&lane.topic)));
        let next = topics
            .map(|(lane, topic)| topic.filter(|it| it.era == lane.era)?.next.get(lane.number));
        Ok(next.map(|next| next.copied().unwrap_or(0)).collect())
    }

    async fn declare(&mut self, part: &Part, format: Format) -> Result<()> {
        let (id, before, request) = (part.id, &part.view.target, self.request.clone());
        let (mut growth, key) = (part.growth().cloned().unwrap_or_default(), part.key.clone());
        if before.schema.fields.is_empty() {
            let unknown = || anyhow!("its events do not tell its primary key; give --primary_keys");
            let own = if self.takes_key() { key.as_deref().ok_or_else(unknown)? } else { &[] };
            let asked = request.primary_keys.iter().chain(&request.partition_keys);
            let asked = Vec::from_iter(asked.filter(|name| growth.iter().any(|it| it.0 == **name)));
            settle_keys(&mut growth, own.iter().chain(asked))?;
        }
        let is_there = |(name, kind): &(String, _)| {
            before.schema.fields.iter().any(|it| it.name == *name && it.data_type.kind == *kind)
        };
        let (grows, key) = (!growth.iter().all(is_there), key.unwrap_or_default());
        // A change needs a commit, and that would hold a part of the open transaction.
        let must_restart = grows && self.is_inside && self.lake.has_rows(id);
        if must_restart {
            self.lake.discard(id);
        }
        self.tell(id, before, growth, &key).await?;
        if must_restart {
            return Err(outage(anyhow!(
                "a large transaction has changed the columns of {}",
                self.lake.name(id)
            )));
        }
        if !self.lake.is_following(id) {
            return Ok(());
        }
        let mut after = self.look(id, &key).await?;
        if grows && after.schema.fields == before.schema.fields {
            return Err(anyhow!("its columns cannot be changed to hold an event"));
        }
        self.tell(id, &after, Vec::new(), &key).await?;
        after.defaults =
            [before.defaults.clone(), self.fill_older_rows(part, &after, format).await?].concat();
        self.lake.end_transaction(None);
        self.show(id, after, true)
    }

    async fn tell(
        &mut self,
        id: TableId,
        target: &Target,
        growth: Growth,
        key: &[String],
    ) -> Result<()> {
        let mut table = target.declaration(growth, key.to_vec());
        table.columns.extend(metadata::columns(&self.request));
        table.note = self.lake.note(id).unwrap_or_default().into();
        self.rejects.as_mut().map(Rejects::sync).transpose()?;
        let position = self.position().to_string();
        self.lake.declare(id, table, &position).await?;
        self.lake.end_transaction(None);
        Ok(())
    }
}
