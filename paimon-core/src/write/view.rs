//! The version of a table that a writer reads.

use crate::error::Result;
use crate::metadata::{Context, Snapshot};

/// The state of the table that a writer builds on.
#[derive(Debug, Clone)]
pub(crate) enum View {
    /// The newest whenever it looks, which leaves the least for the commit to adjust.
    Latest,
    At(Snapshot),
    /// An overwrite starts from nothing, and leaves no changelog.
    Replacing,
}

impl View {
    pub(super) async fn read<T, F: Future<Output = Result<T>>>(
        &self,
        context: &Context,
        read: impl Fn(Snapshot) -> F,
    ) -> Result<T> {
        match self {
            Self::Latest => Snapshot::on_latest(context, read).await,
            Self::At(snapshot) => read(snapshot.clone()).await,
            Self::Replacing => read(Snapshot::new(context, None)).await,
        }
    }
}
