//! The interactive shell of `paimon sql`.

mod editing;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use paimon_sql::{Jobs, Script, SqlSession};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};

use crate::output::Format;
use crate::sql::{check, run_statement};
use crate::{log, secrets, signals};
use editing::{Assistant, Word};

const HISTORY_SIZE: usize = 10_000;

const HELP: &str = "\
A statement ends with `;`, and may take several lines. Start with SHOW TABLES;

  Tab      completes keywords, databases, tables, columns and file names
  Up       recalls earlier statements, and Ctrl-R searches them
  Ctrl-C   cancels the statement that is running, or the one being typed
  Ctrl-D   leaves, as do `quit` and `exit`";

pub(crate) async fn run(mut session: SqlSession, format: Format) -> Result<()> {
    let mut jobs = session.run_inserts_in_background();
    let config =
        Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_SIZE)?;
    let mut editor: Editor<Assistant, FileHistory> = Editor::with_config(config.build())?;
    editor.set_helper(Some(Assistant::new(session)));
    let mut history = history_file();
    // There is none the first time.
    let _ = history.as_ref().map(|path| editor.load_history(path));
    log::line(&format!(
        "paimon {}. End statements with `;`. Type `help` for more.",
        env!("CARGO_PKG_VERSION")
    ));
    loop {
        let text = match tokio::task::block_in_place(|| editor.readline("paimon> ")) {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            text => text?,
        };
        while let Err(error) = check(&mut jobs) {
            log::error(&error);
        }
        match Word::of(&text) {
            Some(Word::Quit) => return Ok(()),
            Some(Word::Help) => writeln!(io::stdout(), "{HELP}")?,
            None => {
                if !secrets::may_be_in(&text)
                    && editor.add_history_entry(text.trim())?
                    && let Some(Err(error)) =
                        history.as_ref().map(|path| editor.append_history(path))
                {
                    tracing::warn!("the history is not saved: {error}");
                    history = None;
                }
                let session = editor.helper_mut().context("the shell has no session")?.session();
                if let Err(error) = run_script(session, &text, format, &mut jobs).await {
                    log::error(&error);
                }
            }
        }
    }
}

/// An error or Ctrl-C also drops the statements that were pasted after this one.
async fn run_script(
    session: &mut SqlSession,
    text: &str,
    format: Format,
    jobs: &mut Jobs,
) -> Result<()> {
    let interrupt = futures::FutureExt::shared(signals::interrupt()?);
    for statement in Script::new(text) {
        let started = Instant::now();
        let was_stopped =
            run_statement(session, statement?, format, interrupt.clone(), jobs).await?;
        log::line(&format!("Time: {:.3} s", started.elapsed().as_secs_f64()));
        if was_stopped {
            break;
        }
    }
    Ok(())
}

/// `PAIMON_HISTORY` names another file, or if it is empty, none.
fn history_file() -> Option<PathBuf> {
    match std::env::var_os("PAIMON_HISTORY") {
        Some(path) => (!path.is_empty()).then(|| path.into()),
        None => Some(std::env::home_dir()?.join(".paimon_history")),
    }
}
