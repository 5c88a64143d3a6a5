//! Splits a case file into scripts: one for each table and each variant of it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::script::Script;

pub(super) struct Case {
    pub(super) name: String,
    pub(super) scripts: Vec<Script>,
}

/// A line, joined with the indented lines below it.
#[derive(Clone)]
pub(super) struct Statement {
    pub(super) line: usize,
    pub(super) text: String,
}

/// The statements of one table, with what has been put in place of its `{NAMES}`.
#[derive(Clone)]
struct Variant {
    choices: Vec<String>,
    statements: Vec<Statement>,
}

impl Case {
    pub(super) fn load(path: &Path) -> Result<Self> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let scripts = scripts(&fs::read_to_string(path)?);
        Ok(Self { name, scripts: scripts.with_context(|| path.display().to_string())? })
    }
}

fn scripts(text: &str) -> Result<Vec<Script>> {
    let mut scripts = Vec::new();
    for table in statements(text).chunk_by(|_, next| !next.text.starts_with("table ")) {
        for Variant { choices, statements } in variants(table)? {
            scripts.push(Script::parse(choices.join(", "), &statements)?);
        }
    }
    ensure!(!scripts.is_empty(), "the case has no table");
    Ok(scripts)
}

fn statements(text: &str) -> Vec<Statement> {
    let mut statements: Vec<Statement> = Vec::new();
    for (line, text) in (1..).zip(text.lines()) {
        match statements.last_mut() {
            _ if text.trim().is_empty() || text.trim_start().starts_with('#') => {}
            Some(last) if text.starts_with(' ') => last.text += &format!(" {}", text.trim()),
            _ => statements.push(Statement { line, text: text.to_owned() }),
        }
    }
    statements
}

/// Expands each `each A; B = a1; b1 | a2; b2`. Several of them give every combination.
fn variants(table: &[Statement]) -> Result<Vec<Variant>> {
    let (loops, statements): (Vec<_>, Vec<_>) =
        table.iter().cloned().partition(|statement| statement.text.starts_with("each "));
    let mut variants = vec![Variant { choices: Vec::new(), statements }];
    for Statement { line, text } in loops {
        let halves = text["each ".len()..].split_once(" = ");
        let (names, choices) = halves.with_context(|| format!("line {line}: expected ` = `"))?;
        let names: Vec<&str> = names.split("; ").collect();
        let mut expanded = Vec::new();
        for choice in choices.split(" | ") {
            let values: Vec<&str> = choice.split("; ").collect();
            ensure!(values.len() == names.len(), "line {line}: `{choice}` does not fit {names:?}");
            expanded.extend(variants.iter().map(|variant| variant.with(&names, &values)));
        }
        variants = expanded;
    }
    Ok(variants)
}

impl Variant {
    fn with(&self, names: &[&str], values: &[&str]) -> Self {
        let mut variant = self.clone();
        variant.choices.push(format!("{} = {}", names[0], values[0]));
        for (name, value) in names.iter().zip(values) {
            for statement in &mut variant.statements {
                statement.text = statement.text.replace(&format!("{{{name}}}"), value);
            }
        }
        variant
    }
}
