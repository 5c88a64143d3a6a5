//! The extension, in the stock DuckDB CLI.

mod catalog;
mod changes;
mod copy;
mod functions;
mod pushdown;
mod random_statements;
mod safety;
mod scans;
mod transactions;

use std::path::Path;

use tempfile::TempDir;

use super::session::Session;

fn start() -> (TempDir, Session) {
    let folder = tempfile::tempdir().unwrap();
    let session = Session::in_folder(folder.path());
    (folder, session)
}

/// An empty warehouse, attached as `lake` and in use.
fn start_attached() -> (TempDir, Session) {
    let folder = tempfile::tempdir().unwrap();
    let session = attach(folder.path());
    (folder, session)
}

fn attach(warehouse: &Path) -> Session {
    let session = Session::in_folder(warehouse);
    session.execute("ATTACH '.' AS lake (TYPE paimon); USE lake");
    session
}
