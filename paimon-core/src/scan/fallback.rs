//! `scan.fallback-branch`: the partitions that a table lacks are read from one of its branches.

use std::sync::Arc;

use hashbrown::HashSet;

use super::plan::{Masking, plan_masked, scan_of, visible_entries};
use super::version::last_until;
use super::{Query, Scan};
use crate::error::{Error, Result};
use crate::metadata::{Context, Selection, Snapshot, branches, history, tags};
use crate::options::Reading;
use crate::spec::SnapshotFile;
use crate::types::Field;

pub(super) async fn plan_with_fallback(
    context: &Arc<Context>,
    snapshot: Option<&SnapshotFile>,
    query: Query,
) -> Result<Scan> {
    let own = plan_except(context, snapshot, &query, &HashSet::new()).await?;
    let Some(name) = fallback_branch(context) else { return Ok(own) };
    let rest = async {
        let branch = context.on_branch(branches::named(name)?).await?;
        let version = matching_version(context, snapshot, &branch).await?;
        let branch = in_same_shape(context, branch, version.as_ref()).await?;
        branch.options.check_readable()?;
        let selection = Selection::matching(query.filter.split(&context.layout.partition).0);
        let entries = Snapshot::new(context, snapshot.cloned()).entries(&selection).await?;
        let present = entries.into_iter().map(|entry| entry.bucket.partition).collect();
        plan_except(&branch, version.as_ref(), &query, &present).await
    };
    let rest = rest.await.map_err(|error| error.within("option 'scan.fallback-branch'"))?;
    Ok(own.followed_by(rest))
}

/// A branch inherits the option from the table that it was made of, and may thus name itself.
pub(crate) fn fallback_branch(context: &Context) -> Option<&str> {
    let own = context.storage.branch().unwrap_or(branches::MAIN);
    context.options.scan_fallback_branch().filter(|name| !name.trim().is_empty() && *name != own)
}

async fn plan_except(
    context: &Arc<Context>,
    snapshot: Option<&SnapshotFile>,
    query: &Query,
    partitions: &HashSet<bytes::Bytes>,
) -> Result<Scan> {
    let snapshot = Snapshot::new(context, snapshot.cloned());
    let mut entries = visible_entries(&snapshot, &query.filter).await?;
    entries.retain(|entry| !partitions.contains(&entry.bucket.partition));
    if query.top_level_only && context.layout.has_key() {
        entries.retain(|entry| entry.file.level >= context.top_level());
    }
    let masking = Masking::of(context, query);
    let sections = plan_masked(&snapshot, entries, &query.filter, &query.metrics, masking).await?;
    scan_of(context, snapshot.id(), sections, query).await
}

/// For time travel, the branch's tag of the same name, or else its state at the same time.
async fn matching_version(
    context: &Context,
    snapshot: Option<&SnapshotFile>,
    branch: &Context,
) -> Result<Option<SnapshotFile>> {
    let Some(snapshot) = snapshot.filter(|_| super::travels_in_time(context)) else {
        return branch.newest().await;
    };
    let reading = context.options.reading();
    if let Reading::Tag(name) | Reading::Named(name) = reading
        && let Some(tag) = tags::find(&branch.storage, name).await?
    {
        return Ok(Some(tag.snapshot));
    }
    let chosen_time = if let Reading::Time(millis) = reading { Some(*millis) } else { None };
    let time = chosen_time.unwrap_or(snapshot.time_millis);
    if let Some(found) = last_until(branch, time).await? {
        return Ok(Some(found));
    }
    match history::first_where(branch, |_| true).await? {
        Some(oldest) if oldest.id > 1 => {
            Err(Error::not_found("the branch has no snapshot from that time"))
        }
        // As in Java, a version from before the branch's first commit goes with that commit.
        oldest => Ok(oldest.filter(|_| chosen_time.is_none())),
    }
}

/// The branch under its newest schema, or that of `version`, whichever has the table's columns.
async fn in_same_shape(
    context: &Context,
    branch: Arc<Context>,
    version: Option<&SnapshotFile>,
) -> Result<Arc<Context>> {
    let (own, dynamic) = (&context.schema, branch.dynamic_options.clone());
    let fits = |(own, other): (&Field, &Field)| {
        let is_fit = own.data_type.nullable || !other.data_type.nullable;
        own.name == other.name && own.kind().to_arrow() == other.kind().to_arrow() && is_fit
    };
    for id in [branch.stored.id].into_iter().chain(version.map(|version| version.schema_id)) {
        let stored = branch.schema_at(id).await?;
        let other = &stored.definition;
        if own.partition_keys == other.partition_keys
            && own.fields.len() == other.fields.len()
            && own.fields.iter().zip(&other.fields).all(fits)
        {
            return branch.with(stored, dynamic);
        }
    }
    Err(Error::invalid(format!("{} has other columns than the table", branch.name)))
}
