//! Reads a script as editors save it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use paimon_files::decoded;

/// The text of a file, or of standard input, with `\n` for every line end.
pub(crate) fn read(file: Option<&Path>) -> Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        let text = file
            .map_or_else(|| decoded(io::stdin(), None), |path| decoded(File::open(path)?, None));
        text?.read_to_end(&mut bytes)?;
        String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            anyhow!(
                "line {} is not UTF-8; save the file as UTF-8",
                valid.split(|byte| *byte == b'\n').count()
            )
        })
    };
    let source = file.map_or("standard input".into(), Path::to_string_lossy);
    Ok(read()
        .with_context(|| format!("cannot read {source}"))?
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}
