//! Stops a statement halfway, and leaves its tables as they were.

use paimon_core::Gate;

use super::syntax::Command;
use super::{Outcome, SqlSession, Statement};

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
        let can_stop = match &statement.command {
            Command::Call { procedure, .. } => {
                let name = procedure.last().map_or("", String::as_str);
                STOPPABLE.iter().any(|known| known.eq_ignore_ascii_case(name))
            }
            Command::CreateTable(table) => table.query.is_some(),
            Command::CreateView(_) | Command::Define(_) => false,
            _ => true,
        };
        if !can_stop {
            return self.execute(statement).await.map(Some);
        }
        let gate = Gate::default();
        gate.unless_stopped(self.execute_behind(gate.clone(), statement), stop).await.transpose()
    }
}
