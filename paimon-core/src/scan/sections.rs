//! The sections of a read, for a caller that reads each by itself.

use std::sync::Arc;

use super::plan::{plan_sections_of, visible_entries};
use super::{Query, chosen_snapshot, fallback_branch};
use crate::error::{Error, Result};
use crate::metadata::{Context, Snapshot};
use crate::read::Section;

impl Query {
    /// After the context that reads them, and the number of their snapshot.
    pub(crate) async fn sections(
        &self,
        context: &Arc<Context>,
    ) -> Result<(Arc<Context>, Option<i64>, Vec<Section>)> {
        context.options.check_readable()?;
        if fallback_branch(context).is_some() {
            return Err(Error::unsupported("this read does not go with 'scan.fallback-branch'"));
        }
        let snapshot = chosen_snapshot(context).await?;
        let context = context.for_snapshot(snapshot.as_ref()).await?;
        let snapshot = Snapshot::new(&context, snapshot);
        let entries = visible_entries(&snapshot, &self.filter).await?;
        let sections = plan_sections_of(&snapshot, entries, &self.filter, &self.metrics).await?;
        Ok((context, snapshot.id(), sections))
    }
}
