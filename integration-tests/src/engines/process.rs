//! A long-lived child process that is spoken to in lines.

use std::io::{BufRead, BufReader, PipeReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};

use anyhow::{Context, Result, ensure};

pub(super) struct Conversation {
    name: String,
    child: Child,
    input: Option<ChildStdin>,
    output: BufReader<PipeReader>,
}

impl Conversation {
    /// The child's standard error arrives among its output.
    pub(super) fn start(mut command: Command) -> Result<Self> {
        let name = command.get_program().to_string_lossy().into_owned();
        let (output, sink) = std::io::pipe()?;
        command.stdin(Stdio::piped()).stdout(sink.try_clone()?).stderr(sink);
        let mut child = command.spawn().with_context(|| format!("cannot start `{name}`"))?;
        Ok(Self { name, input: child.stdin.take(), child, output: BufReader::new(output) })
    }

    pub(super) fn send(&mut self, text: &str) -> Result<()> {
        let input = self.input.as_mut().context("the input is closed")?;
        let sent = input.write_all(format!("{text}\n").as_bytes());
        sent.with_context(|| format!("`{}` has ended", self.name))
    }

    pub(super) fn receive(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(self.output.read_line(&mut line)? > 0, "`{}` has ended", self.name);
        Ok(line)
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        // The end of input ends the child, once it has nothing left to say.
        self.input = None;
        let _ = std::io::copy(&mut self.output, &mut std::io::sink());
        let _ = self.child.wait();
    }
}
