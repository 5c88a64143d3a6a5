//! The manual's pages of functions and procedures, from their declarations.

use std::collections::BTreeSet;

use paimon_core::procedures;

use super::{Body, Declaration, FAMILIES, callable_names, declarations};
use crate::plan::flink_state;

const FUNCTIONS: &str = "# Functions

A name that Flink 1.20 defines has Flink's meaning and result type, or is refused. Then come Spark's names, and
then DataFusion's. Names match in any letter case, and `SHOW FUNCTIONS` lists them. [SQL](sql.md#reading) says where
arithmetic differs from Flink's. A [DataFusion session of your own](datafusion.md) keeps DataFusion's functions.
";

const PROCEDURES: &str = "# Procedures

`CALL sys.name(...)` takes arguments by position or by name, and `SHOW PROCEDURES` lists the names.
[History](history.md), [Clean-up](clean-up.md), [Streaming](streaming.md) and [Tables](tables.md) say what each does.

| Procedure | Parameters | Result |
| --- | --- | --- |
";

/// The text of `docs/functions.md`.
pub fn functions_page() -> String {
    let mut page = FUNCTIONS.to_owned();
    let mut refused = String::new();
    for (title, groups) in FAMILIES {
        page += &format!("\n## {title}\n\n| Call | Meaning |\n| --- | --- |\n");
        let all = groups.iter().copied().flatten();
        for declaration in all.filter(|own| own.names.iter().any(|name| !name.starts_with('_'))) {
            match declaration.body {
                Body::Refused => refused += &row(declaration),
                _ => page += &row(declaration),
            }
        }
    }
    let declared = BTreeSet::from_iter(declarations().map(|(name, _)| name));
    let mut others = callable_names(&flink_state());
    others.retain(|name| !declared.contains(name.as_str()));
    format!(
        "{page}\n## Refused\n\n| Call | In its place |\n| --- | --- |\n{refused}\n\
         ## DataFusion's\n\nThese mean what DataFusion's manual says: {}.\n",
        code_list(others)
    )
}

fn row(declaration: &Declaration) -> String {
    let usage = declaration.usage.to_lowercase();
    let words = BTreeSet::from_iter(usage.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let others = declaration.names.iter().filter(|n| !n.starts_with('_') && !words.contains(**n));
    let others = code_list(others.map(|name| name.to_uppercase()));
    let also = if others.is_empty() { String::new() } else { format!(" Also {others}.") };
    let cell = |text: &str| text.replace('|', "\\|");
    format!("| `{}` | {}{also} |\n", cell(declaration.usage), cell(declaration.about))
}

/// The text of `docs/procedures.md`.
pub fn procedures_page() -> String {
    let rows = procedures().into_iter().map(|procedure| {
        let spellings = |names: &Vec<&str>| format!("`{}`", names.join("` or `"));
        let parameters = Vec::from_iter(procedure.parameters.iter().map(spellings)).join(", ");
        format!("| `{}` | {parameters} | `{}` |\n", procedure.name, procedure.result)
    });
    format!("{PROCEDURES}{}", String::from_iter(rows))
}

fn code_list(names: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(names.into_iter().map(|name| format!("`{name}`"))).join(", ")
}
