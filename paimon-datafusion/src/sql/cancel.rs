//! Stops a statement halfway, and leaves its tables as they were.

use paimon_core::{ErrorKind, ScanRequest, unless_stopped};

use super::error::Result;
use super::syntax::Command;
use super::{Options, Outcome, SqlSession, Statement};

/// The procedures that change nothing until they commit.
const STOPPABLE: [&str; 3] = ["compact", "rescale", "analyze_table"];

impl SqlSession {
    /// Like [`SqlSession::execute`], but gives `None` if `stop` completes before anything changed.
    ///
    /// A statement that has begun to commit runs to its end. So do definitions, and procedures that
    /// change a table step by step, such as a rollback. A streaming write keeps its earlier commits.
    pub async fn execute_until(
        &mut self,
        statement: Statement,
        stop: impl Future<Output = ()>,
    ) -> paimon_core::Result<Option<Outcome>> {
        let (can_stop, creates) = match &statement.command {
            Command::Call { procedure, .. } => {
                let name = procedure.last().map_or("", String::as_str);
                (STOPPABLE.iter().any(|known| known.eq_ignore_ascii_case(name)), None)
            }
            Command::CreateTable(table) if table.query.is_some() => {
                let found = self.catalogs.table(&table.name, Options::new()).await;
                let is_new = found.is_err_and(|failure| failure.0.kind() == ErrorKind::NotFound);
                (true, is_new.then(|| table.name.clone()))
            }
            Command::CreateTable(_)
            | Command::CreateView(_)
            | Command::CreateMaterialized(_)
            | Command::Define(_) => (false, None),
            _ => (true, None),
        };
        if !can_stop {
            return self.execute(statement).await.map(Some);
        }
        let outcome = unless_stopped(self.execute(statement), stop).await;
        if let (None, Some(name)) = (&outcome, creates) {
            self.drop_if_unwritten(&name).await?;
        }
        outcome.transpose()
    }

    async fn drop_if_unwritten(&self, name: &[String]) -> Result<()> {
        let (catalog, identifier) = self.catalogs.locate(name)?;
        if let Ok(table) = catalog.table(&identifier).await
            && table.scan(ScanRequest::default()).await?.snapshot_id().is_none()
        {
            catalog.drop_table(&identifier).await?;
        }
        Ok(())
    }
}
