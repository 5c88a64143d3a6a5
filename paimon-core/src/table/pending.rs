//! A table within changes that are not committed yet.

use super::Table;
use crate::error::{Error, Result};
use crate::options::Reading;
use crate::transaction::Pending;

impl Table {
    /// Starts changes that commit together. They build on the version that this handle reads. If it
    /// is a [draft](crate::Catalog::draft_table), their commit creates the table.
    pub async fn begin_pending(&self) -> Result<Pending> {
        self.writable()?;
        let begun = Pending::begin(self.data()?, self.draft.as_deref().cloned());
        begun.await.map_err(|error| self.context.blame(error))
    }

    /// The table with the changes so far. Another table, a system table, an earlier version or a
    /// range of changes stays as it is.
    pub fn within(&self, pending: &Pending) -> Result<Self> {
        if !self.is_changed_by(pending)
            || self.system.is_some()
            || *self.context.options.reading() != Reading::Newest
        {
            return Ok(self.clone());
        }
        if self.context.stored.id != pending.context().stored.id {
            return Err(self.context.blame(Error::redefined()));
        }
        Ok(Self::of(self.context.with_controls(pending.controls.clone())?))
    }

    /// Fails if the table was dropped, replaced or altered after this handle was opened.
    pub async fn require_same_definition(&self) -> Result<()> {
        if !self.context.kind().has_snapshots() {
            return Ok(());
        }
        let checked = self.context.refreshed().await.and_then(|now| {
            if now.stored == self.context.stored { Ok(()) } else { Err(Error::redefined()) }
        });
        checked.map_err(|error| self.context.blame(error))
    }

    /// Whether the changes are to this table.
    pub fn is_changed_by(&self, pending: &Pending) -> bool {
        self.context.is_same_table(pending.context())
    }

    /// Whether both are views of one folder and branch, however they were opened.
    pub fn is_same_table(&self, other: &Self) -> bool {
        self.context.is_same_table(&other.context)
    }
}
