//! Finds and runs other programs.

use std::cell::RefCell;
use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

thread_local! {
    static LOG: RefCell<Option<File>> = const { RefCell::new(None) };
}

/// Holds back what the programs that `work` runs print, in `log`, and then prints it in one piece.
pub(crate) fn with_output_held(
    log: &Path,
    title: &str,
    work: impl Fn() -> Result<()>,
) -> Result<()> {
    LOG.set(Some(File::create(log)?));
    let outcome = work();
    LOG.set(None);
    eprintln!("\n== {title}\n{}", String::from_utf8_lossy(&fs::read(log)?));
    outcome
}

pub(crate) fn run(command: &mut Command) -> Result<()> {
    let shown = describe(command);
    if let Some(log) = LOG.with_borrow(|log| log.as_ref().map(File::try_clone)).transpose()? {
        command.stdout(log.try_clone()?).stderr(log);
    }
    let status = command.status().with_context(|| format!("cannot start `{shown}`"))?;
    ensure!(status.success(), "`{shown}` failed ({status})");
    Ok(())
}

fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args().take(6));
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

pub(crate) fn find(program: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// A prerequisite that xtask cannot install itself.
pub(crate) fn require(program: &str, advice: &str) -> Result<PathBuf> {
    find(program).with_context(|| format!("`{program}` is not on the PATH: {advice}"))
}

/// What a program prints, trimmed.
pub(crate) fn printed(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start `{program}`"))?;
    ensure!(output.status.success(), "`{program}` failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
