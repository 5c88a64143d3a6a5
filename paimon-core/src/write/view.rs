//! The version of a table that a writer reads.

use crate::error::Result;
use crate::metadata::{Context, snapshots};
use crate::spec::SnapshotFile;

/// The state of the table that a writer builds on.
#[derive(Debug, Clone)]
pub(crate) enum View {
    Latest,
    At(Option<Box<SnapshotFile>>),
    /// An overwrite starts from nothing, and leaves no changelog.
    Replacing,
}

impl View {
    pub(super) async fn snapshot(&self, context: &Context) -> Result<Option<SnapshotFile>> {
        match self {
            Self::Latest => snapshots::latest(&context.storage).await,
            Self::At(snapshot) => Ok(snapshot.as_deref().cloned()),
            Self::Replacing => Ok(None),
        }
    }

    pub(super) async fn read<T, F: Future<Output = Result<T>>>(
        &self,
        context: &Context,
        read: impl Fn(Option<SnapshotFile>) -> F,
    ) -> Result<T> {
        match self {
            Self::Latest => snapshots::on_latest(&context.storage, read).await,
            _ => read(self.snapshot(context).await?).await,
        }
    }
}
