//! Runs the `paimon` binary as a user would.

mod errors;
mod files;
mod output;
mod statements;

use std::io::Write;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

/// A working directory, with the default warehouse inside it.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn after(setup: &str) -> Self {
        let folder = Self::new();
        folder.json(setup);
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_paimon"));
        command.current_dir(self.0.path()).arg("sql").args(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, arguments: &[&str], input: &[u8]) -> Output {
        let mut child = self.command(arguments).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        child.wait_with_output().unwrap()
    }

    /// What a run that must succeed prints.
    fn stdout(&self, arguments: &[&str], input: &[u8]) -> String {
        let output = self.run(arguments, input);
        assert!(
            output.status.success(),
            "{arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    fn json(&self, sql: &str) -> String {
        self.stdout(&["--format", "json", "-c", sql], b"")
    }

    /// The lines of one query's CSV, without the header.
    fn rows(&self, sql: &str) -> Vec<String> {
        self.stdout(&["--format", "csv", "-c", sql], b"").lines().skip(1).map(Into::into).collect()
    }

    /// The message of a run that must fail.
    fn error(&self, sql: &str) -> String {
        let output = self.run(&["--format", "json", "-c", sql], b"");
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1), "{sql}: {message}");
        message.replace(self.0.path().canonicalize().unwrap().to_str().unwrap(), ".")
    }
}
