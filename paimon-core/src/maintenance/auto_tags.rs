//! `tag.automatic-creation`: the first snapshot after a period's end becomes the period's tag.
//!
//! Times here are wall clocks in milliseconds, and a period goes by the time at which it starts.

use arrow::array::timezone::Tz;
use chrono::DateTime;

use super::holders::Holders;
use super::tagging::{create_tag, delete_tags};
use crate::error::{ErrorKind, Result};
use crate::metadata::{Context, history, snapshots, tags};
use crate::options::{TableOptions, TagCreation, TagNames};
use crate::spec::SnapshotFile;
use crate::types::clock::wall_clock;

struct Calendar {
    period: i64,
    delay: i64,
    names: TagNames,
    by_watermark: bool,
    /// `None` for the machine's.
    zone: Option<Tz>,
}

/// Creates the tags that are due, and deletes those that exceed `tag.num-retained-max`.
pub(crate) async fn create_due_tags(context: &Context) -> Result<()> {
    let (options, table) = (&context.options, &context.storage);
    let Some(calendar) = Calendar::new(options)? else { return Ok(()) };
    let Some(latest) = snapshots::latest(table).await? else { return Ok(()) };
    loop {
        let names = tags::names(table).await?;
        // The names of periods sort as their times do.
        let newest =
            names.iter().rev().find_map(|name| Some((calendar.names.period_named(name)?, name)));
        let next = newest.map(|(start, _)| start + calendar.period);
        if !calendar.is_due(next, &latest) {
            return Ok(());
        }
        let tagged = match newest {
            Some((_, name)) => tags::read(table, name).await?.snapshot.id,
            None => 0,
        };
        let is_first =
            |snapshot: &SnapshotFile| snapshot.id > tagged && calendar.is_due(next, snapshot);
        let Some(snapshot) = history::first_where(context, is_first).await? else { return Ok(()) };
        let period = next.filter(|_| options.tag_automatic_completion());
        let period = period.or_else(|| calendar.last_ended(&snapshot));
        let Some(name) = period.and_then(|start| calendar.names.name(start)) else { return Ok(()) };
        match create_tag(context, &name, snapshot, None).await {
            // Another writer is at it.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(()),
            other => other?,
        }
        if let Some(most) = options.tag_num_retained_max() {
            let summary = Holders::tags(context).summary().await?;
            let names = summary.chain().into_iter().filter_map(|file| tags::name_of(file));
            let mut automatic: Vec<String> = names
                .filter(|name| calendar.names.period_named(name).is_some())
                .map(Into::into)
                .collect();
            automatic.truncate(automatic.len().saturating_sub(most as usize));
            delete_tags(context, tags::find_all(table, &automatic).await?).await?;
        }
    }
}

impl Calendar {
    fn new(options: &TableOptions) -> Result<Option<Self>> {
        let (by_watermark, zone) = match options.tag_automatic_creation() {
            TagCreation::None | TagCreation::Batch => return Ok(None),
            TagCreation::ProcessTime => (false, options.sink_process_time_zone()),
            TagCreation::Watermark => (true, Some(options.sink_watermark_time_zone())),
        };
        Ok(Some(Self {
            period: options.tag_period().as_millis() as i64,
            delay: options.tag_creation_delay().as_millis() as i64,
            zone: zone.map(str::parse).transpose()?,
            names: TagNames::of(options),
            by_watermark,
        }))
    }

    fn time_of(&self, snapshot: &SnapshotFile) -> Option<i64> {
        let millis = if self.by_watermark { snapshot.watermark? } else { snapshot.time_millis };
        let instant = DateTime::from_timestamp_millis(millis)?;
        Some(match &self.zone {
            Some(zone) => instant.with_timezone(zone).naive_local().and_utc().timestamp_millis(),
            None => wall_clock(millis),
        })
    }

    /// Whether the period `next` had ended by a snapshot's time. The first tag is due at once.
    fn is_due(&self, next: Option<i64>, snapshot: &SnapshotFile) -> bool {
        let has_ended = |time| next.is_none_or(|next| time - self.delay >= next + self.period);
        self.time_of(snapshot).is_some_and(has_ended)
    }

    fn last_ended(&self, snapshot: &SnapshotFile) -> Option<i64> {
        Some((self.time_of(snapshot)?.div_euclid(self.period) - 1) * self.period)
    }
}
