//! Merges a table's manifests on demand.

use async_trait::async_trait;

use crate::commit::{Author, Change, Proposal, commit};
use crate::error::Result;
use crate::metadata::{Context, Snapshot};
use crate::spec::{BATCH_IDENTIFIER, CommitKind};

struct NoChange;

/// Commits no change, under a threshold at which every commit merges all manifests.
pub(crate) async fn compact_manifests(context: &Context) -> Result<()> {
    let mut options = context.dynamic_options.clone();
    options.insert("manifest.full-compaction-threshold-size".into(), "1".into());
    let context = context.with(context.stored.clone(), options)?;
    let author = Author::new(&context, BATCH_IDENTIFIER);
    commit(&context, &author, &mut NoChange).await.map(drop)
}

#[async_trait]
impl Proposal for NoChange {
    async fn change(&mut self, base: &Snapshot) -> Result<Option<Change>> {
        let count = base.manifests().await?.len();
        Ok((count > 1).then(|| Change { kind: CommitKind::Compact, ..Change::default() }))
    }
}
