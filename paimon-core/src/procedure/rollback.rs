//! Procedures that roll a table back.

use arrow::array::RecordBatch;

use super::{Arguments, Procedure, SUCCESS, success};
use crate::error::{Error, Result};
use crate::maintenance::{retained_snapshot, roll_back};
use crate::metadata::{history, tags};
use crate::scan::snapshot_at;

pub(super) const PROCEDURES: &[Procedure] = &[
    Procedure {
        name: "rollback_to",
        parameters: &["table", "tag", "snapshot_id"],
        result: SUCCESS,
        run: |arguments| Box::pin(to_version(arguments)),
    },
    Procedure {
        name: "rollback",
        parameters: &["table", "version", "snapshot_id|snapshot", "tag"],
        result: SUCCESS,
        run: |arguments| Box::pin(to_version(arguments)),
    },
    Procedure {
        name: "rollback_to_timestamp",
        parameters: &["table", "timestamp"],
        result: SUCCESS,
        run: |arguments| Box::pin(to_timestamp(arguments)),
    },
    Procedure {
        name: "rollback_to_watermark",
        parameters: &["table", "watermark"],
        result: SUCCESS,
        run: |arguments| Box::pin(to_watermark(arguments)),
    },
];

enum Version<'a> {
    Snapshot(i64),
    Tag(&'a str),
}

async fn to_version(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let mut given = Vec::from_iter(arguments.integer("snapshot_id")?.map(Version::Snapshot));
    for name in ["tag", "version"] {
        // Flink takes a snapshot's number in the tag's position, and Spark one in quotes.
        given.extend(match arguments.integer(name) {
            Ok(id) => id.map(Version::Snapshot),
            Err(_) => arguments.text(name)?.map(|text| match text.parse() {
                Ok(id) if name == "version" => Version::Snapshot(id),
                _ => Version::Tag(text),
            }),
        });
    }
    let context = arguments.writable_table().await?;
    let target = match given[..] {
        [Version::Snapshot(id)] => retained_snapshot(&context, id).await?,
        [Version::Tag(name)] => tags::read(&context.storage, name).await?.snapshot,
        _ => return Err(Error::invalid("it needs one tag or one snapshot")),
    };
    roll_back(&context, &target).await?;
    success()
}

async fn to_timestamp(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let context = arguments.writable_table().await?;
    let target = snapshot_at(&context, arguments.required_integer("timestamp")?).await?;
    roll_back(&context, &target).await?;
    success()
}

async fn to_watermark(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let context = arguments.writable_table().await?;
    let most = arguments.required_integer("watermark")?;
    let found = history::last_where(&context, |s| s.watermark <= Some(most)).await?;
    let missing = || Error::not_found(format!("no snapshot has a watermark of at most {most}"));
    roll_back(&context, &found.filter(|s| s.watermark.is_some()).ok_or_else(missing)?).await?;
    success()
}
