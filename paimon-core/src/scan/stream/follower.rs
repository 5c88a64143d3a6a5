//! Walks the snapshot log, and waits at its end.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::checkpoint::Progress;
use super::rows::{Changes, Rows};
use super::start::{Position, start};
use super::{ChangeForm, Checkpoint, StreamEvent};
use crate::error::{Error, ErrorKind, Result};
use crate::metadata::{Context, changelogs, snapshots, strays};
use crate::runtime::{sleep, wait_out};
use crate::scan::ScanRequest;
use crate::spec::SnapshotFile;

type Events = BoxStream<'static, Result<StreamEvent>>;

const FELL_BEHIND: &str = "the stream fell behind expiry, which a 'consumer-id' holds back";

struct Follower {
    context: Arc<Context>,
    request: ScanRequest,
    form: ChangeForm,
    position: Position,
    /// The last snapshot read, by which a rollback shows.
    previous: Option<SnapshotFile>,
    progress: Arc<Progress>,
    is_caught_up: bool,
}

/// The stream ends after an error, so that nothing past a gap can be acknowledged.
pub(crate) fn follow(
    context: &Arc<Context>,
    request: ScanRequest,
    form: ChangeForm,
    resume: Option<String>,
) -> BoxFuture<'_, Result<Events>> {
    Box::pin(async move {
        let context = context.refreshed().await?;
        context.options.check_readable()?;
        request.bind(&context.schema)?;
        let (position, previous) = match resume {
            Some(label) => resumed(&context, &label).await?,
            None => (start(&context).await?, None),
        };
        let progress = Arc::new(Progress { context: context.clone(), stored: 0.into() });
        let follower = Follower {
            context: context.clone(),
            request,
            form,
            position,
            previous,
            progress,
            is_caught_up: false,
        };
        // From here on the consumer holds back expiry, and a restart begins no later than this.
        follower.checkpoint().store().await?;
        let steps = stream::try_unfold(follower, |mut follower| async move {
            let step = wait_out!(follower.context.storage.patience, follower.step());
            let Some(changes) = step? else { return Ok::<_, Error>(None) };
            let end = stream::iter([Ok(StreamEvent::Checkpoint(follower.checkpoint()))]);
            Ok(Some((changes.map_ok(StreamEvent::Changes).chain(end), follower)))
        });
        let events = stream::try_unfold(steps.try_flatten().boxed(), |mut events| async move {
            Ok(events.try_next().await?.map(|event| (event, events)))
        });
        Ok(events.map_err(move |error| context.blame(error)).boxed())
    })
}

impl Follower {
    /// The rows up to the next checkpoint. `None` ends the stream.
    async fn step(&mut self) -> Result<Option<Changes>> {
        let options = self.context.options.clone();
        let is_past_end = |snapshot: &SnapshotFile| {
            options.scan_bounded_watermark().is_some_and(|end| snapshot.watermark > Some(end))
        };
        if self.previous.as_ref().is_some_and(is_past_end) {
            return Ok(None);
        }
        if self.is_caught_up {
            sleep(options.continuous_discovery_interval()).await?;
        }
        let snapshot = match &self.position {
            Position::Full(Some(snapshot)) => Some((**snapshot).clone()),
            Position::Full(None) => snapshots::latest(&self.context.storage).await?,
            Position::Next(id) => {
                self.find(*id).await?.filter(|snapshot| !self.is_delayed(snapshot))
            }
        };
        self.is_caught_up = snapshot.is_none();
        let Some(snapshot) = snapshot else { return Ok(Some(stream::empty().boxed())) };
        if snapshot.schema_id > self.context.stored.id {
            self.context = self.context.refreshed().await?;
            self.context.options.check_readable()?;
        }
        let rows = Rows::new(&self.context, &self.request)?;
        let changes = match self.position {
            Position::Full(_) => rows.all(&snapshot).await?,
            Position::Next(_) if is_past_end(&snapshot) => return Ok(None),
            Position::Next(_) => rows.changes(&snapshot, self.form).await?,
        };
        (self.position, self.previous) = (Position::Next(snapshot.id + 1), Some(snapshot));
        Ok(Some(changes))
    }

    fn checkpoint(&self) -> Checkpoint {
        let next_snapshot = if let Position::Next(id) = self.position { Some(id) } else { None };
        Checkpoint {
            progress: self.progress.clone(),
            next_snapshot,
            previous: self.previous.as_ref().map(SnapshotFile::label),
            is_caught_up: self.is_caught_up,
        }
    }

    fn is_delayed(&self, snapshot: &SnapshotFile) -> bool {
        let age = self.context.storage.ambient().now_millis().saturating_sub(snapshot.time_millis);
        let delay = self.context.options.streaming_read_snapshot_delay();
        delay.is_some_and(|delay| i128::from(age) < delay.as_millis() as i128)
    }

    /// `None` if the snapshot is yet to come.
    async fn find(&self, id: i64) -> Result<Option<SnapshotFile>> {
        let table = &self.context.storage;
        // In this order: while the one before is still there, this one cannot have expired.
        let found = snapshots::find(table, id).await?;
        let before = snapshots::find(table, id.saturating_sub(1)).await?;
        if let (Some(before), Some(previous)) = (&before, &self.previous)
            && before != previous
            && !self.came_late(before, previous).await?
        {
            return Err(rolled_back(id));
        }
        if let Some(found) = &found
            && (before.is_none() || before != self.previous)
            && strays::is_stray(&self.context, found).await?
        {
            let gone = Error::new(ErrorKind::NotFound, format!("snapshot {id} has expired"));
            return changelogs::find(table, id).await?.map(Some).ok_or(gone.within(FELL_BEHIND));
        }
        if found.is_some() || before.is_some() {
            return Ok(found);
        }
        let ids = snapshots::ids(table).await?;
        if let Some(expired) = changelogs::find(table, id).await? {
            return Ok(Some(expired));
        }
        match ids.last().map_or(1, |last| last + 1) {
            upcoming if id > upcoming => Err(rolled_back(id)),
            upcoming if id == upcoming => Ok(None),
            _ => snapshots::read(table, id).await.map(Some).map_err(|e| e.within(FELL_BEHIND)),
        }
    }

    /// Whether `other` got the number of `previous` after that had expired, and not by a rollback.
    async fn came_late(&self, other: &SnapshotFile, previous: &SnapshotFile) -> Result<bool> {
        let (context, table) = (&self.context, &self.context.storage);
        let Some(next) = snapshots::find(table, other.id + 1).await? else { return Ok(false) };
        if let Some(verdict) = strays::is_built_on(context, &next, previous).await? {
            return Ok(verdict);
        }
        Ok(strays::is_built_on(context, &next, other).await? == Some(false)
            || snapshots::find(table, other.id).await?.as_ref() != Some(other))
    }
}

async fn resumed(context: &Context, label: &str) -> Result<(Position, Option<SnapshotFile>)> {
    let last = SnapshotFile::id_in_label(label).filter(|id| (0..i64::MAX).contains(id));
    let last =
        last.ok_or_else(|| Error::invalid(format!("'{label}' is no position of a stream")))?;
    match snapshots::find(&context.storage, last).await?.filter(|_| !label.ends_with(':')) {
        Some(found) if found.label() != label => Err(rolled_back(last + 1)),
        previous => Ok((Position::Next(last + 1), previous)),
    }
}

fn rolled_back(id: i64) -> Error {
    Error::conflict(format!(
        "it was rolled back or replaced, so the stream cannot go on at snapshot {id}"
    ))
}
