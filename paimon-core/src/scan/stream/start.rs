//! Where a stream begins, from its consumer or the `scan.*` options.

use crate::error::{Error, ErrorKind, Result};
use crate::metadata::{Context, changelogs, consumers, history, snapshots};
use crate::options::{Reading, ScanMode};
use crate::scan::changes::expired_before;
use crate::scan::chosen_snapshot;
use crate::spec::SnapshotFile;

pub(super) enum Position {
    /// All rows of this snapshot come first, or those of the newest once there is one.
    Full(Option<Box<SnapshotFile>>),
    /// The changes of this snapshot come next.
    Next(i64),
}

pub(super) async fn start(context: &Context) -> Result<Position> {
    let (options, table) = (&context.options, &context.storage);
    let (id, time) = match options.reading() {
        Reading::Newest => (None, None),
        Reading::Snapshot(id) => (Some(*id), None),
        Reading::Time(millis) => (None, Some(*millis)),
        Reading::Malformed(cause) => return Err(Error::invalid(cause.clone())),
        other => {
            let key = other.option();
            return Err(Error::invalid(format!(
                "option '{key}' is for batch reads, not for streams"
            )));
        }
    };
    if let Some(id) = options.consumer_id()
        && let Some(next) = consumers::find(table, id).await?
        && !options.consumer_ignore_progress()
    {
        return Ok(Position::Next(next));
    }
    let upcoming = snapshots::latest(table).await?.map_or(1, |latest| latest.id + 1);
    Ok(match (options.scan_mode(), id, time) {
        (ScanMode::Latest, ..) => Position::Next(upcoming),
        (ScanMode::FromSnapshotFull, ..) | (_, None, None) => {
            Position::Full(chosen_snapshot(context).await?.map(Box::new))
        }
        (_, Some(id), _) if id > upcoming => {
            return Err(Error::not_found(format!(
                "there is no snapshot {id}; the next will be {upcoming}"
            )));
        }
        (_, Some(id), _) => {
            let oldest = match changelogs::ids(table).await?.first() {
                Some(id) => Some(*id),
                None => history::ids(context).await?.first().copied(),
            };
            match oldest.unwrap_or(1) {
                oldest if (1..oldest).contains(&id) => return Err(expired_before(oldest)),
                oldest => Position::Next(id.max(oldest)),
            }
        }
        (_, None, Some(time)) => {
            Position::Next(first_since(context, time).await?.unwrap_or(upcoming))
        }
    })
}

async fn first_since(context: &Context, time: i64) -> Result<Option<i64>> {
    let table = &context.storage;
    let found = history::first_where(context, |snapshot| snapshot.time_millis >= time).await?;
    let Some(mut first) = found.map(|snapshot| snapshot.id) else { return Ok(None) };
    while first > 1 {
        let earlier = match history::read(context, first - 1).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                changelogs::find(table, first - 1).await?
            }
            found => Some(found?),
        };
        if earlier.ok_or_else(|| expired_before(first))?.time_millis < time {
            break;
        }
        first -= 1;
    }
    Ok(Some(first))
}
