//! Checks that each module of core imports only from its own row of the table in
//! `docs/architecture.md`, and from the rows above it, and that no imports go round in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::workspace::Workspace;

const PAGE: &str = "docs/architecture.md";
const HEADING: &str = "## Layers of core";

/// Each module's row.
type Rows<'a> = BTreeMap<&'a str, usize>;
/// The other modules that each module imports from.
type Imports = BTreeMap<String, BTreeSet<String>>;

pub(crate) fn check(workspace: &Workspace) -> Result<()> {
    let page = fs::read_to_string(workspace.root.join(PAGE))?;
    let rows = rows(page.split_once(HEADING).with_context(|| format!("{PAGE} lacks {HEADING}"))?.1);
    let sources = workspace.root.join("paimon-core/src");
    let (mut faults, mut imports) = (Vec::new(), Imports::new());
    for file in files_below(&sources)? {
        let path = file.strip_prefix(&sources)?;
        let top = path.iter().next().map(Path::new).and_then(Path::file_stem).unwrap_or_default();
        let is_test = path.iter().any(|name| name == "tests" || name == "tests.rs");
        if top != "lib" && !is_test {
            let (module, source) = (top.to_string_lossy(), fs::read_to_string(&file)?);
            note_imports(&module, &source, &mut imports);
            let found = faults_of(&module, &source, &rows);
            faults.extend(found.iter().map(|fault| format!("{}: {fault}", path.display())));
        }
    }
    faults.extend(circle(&imports).map(|circle| format!("imports go in a circle: {circle}")));
    ensure!(faults.is_empty(), "core does not follow {PAGE}:\n{}", faults.join("\n"));
    Ok(())
}

fn rows(section: &str) -> Rows<'_> {
    let table = section.lines().skip_while(|line| !line.starts_with('|'));
    let cells = table.map_while(|line| line.strip_prefix('|')?.split('|').next()).enumerate();
    cells
        .flat_map(|(row, cell)| cell.split('`').skip(1).step_by(2).map(move |m| (m, row)))
        .collect()
}

fn faults_of(module: &str, source: &str, rows: &Rows) -> Vec<String> {
    let Some(own) = rows.get(module) else { return vec![format!("`{module}` is in no row")] };
    // The last row may use the public names, as a user does.
    if rows.values().max() == Some(own) {
        return Vec::new();
    }
    let fault = |name: &str| match rows.get(name) {
        Some(row) => (row > own).then(|| format!("`{name}` is in a later row")),
        None => Some(format!("`crate::{name}` must be imported from its module")),
    };
    imported(&product_code(source)).into_iter().filter_map(fault).collect()
}

fn note_imports(module: &str, source: &str, imports: &mut Imports) {
    let code = product_code(source);
    let others = imported(&code).into_iter().filter(|name| *name != module);
    imports.entry(module.to_owned()).or_default().extend(others.map(str::to_owned));
}

/// One of the circles, as `a -> b -> a`.
fn circle(imports: &Imports) -> Option<String> {
    // A module that imports from none of those that are left is in no circle.
    let mut left = BTreeSet::from_iter(imports.keys());
    let next = |module: &String, left: &BTreeSet<&String>| {
        imports[module].iter().find(|other| left.contains(other))
    };
    while let Some(settled) = left.iter().copied().find(|module| next(module, &left).is_none()) {
        left.remove(settled);
    }
    let mut path = vec![*left.first()?];
    loop {
        let module = next(path.last()?, &left)?;
        let start = path.iter().position(|passed| *passed == module);
        path.push(module);
        if let Some(start) = start {
            return Some(Vec::from_iter(path[start..].iter().map(|m| m.as_str())).join(" -> "));
        }
    }
}

/// Less its comments and its tests.
fn product_code(source: &str) -> String {
    let product = source.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    let code = Vec::from_iter(product.lines().filter(|line| !line.trim().starts_with("//")));
    code.join("\n")
}

/// The first names of `crate::name` and of `crate::{name, other::…}`.
fn imported(code: &str) -> Vec<&str> {
    fn first_name(path: &str) -> &str {
        path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
    }
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        names.push(first_name(path));
        let mut depth = 0;
        for (at, character) in path.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => names.push(first_name(&path[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn files_below(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(Vec::from_iter(path.extension().filter(|e| *e == "rs").map(|_| path.into())));
    }
    let below = fs::read_dir(path)?.map(|entry| files_below(&entry?.path()));
    Ok(below.collect::<Result<Vec<_>>>()?.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_imports_from_later_rows_and_from_the_root_are_faults() {
        let rows = rows("\n| Module |\n| --- |\n| `a` | `c` |\n| `b`, `c` |\n| `d` |\n| `e` |\n");
        let count = |source| faults_of("b", source, &rows).len();
        assert_eq!(count("use crate::{a::{d, e}, c};\n/// [crate::d]"), 0);
        assert_eq!(count("#[cfg(test)]\nmod tests { use crate::d::D; }"), 0);
        assert_eq!(count("use crate::{a::{x, y},\n d};"), 1);
        assert_eq!(count("fn f() { crate::d::g(crate::Table) }"), 2);
        assert_eq!(faults_of("new", "", &rows), ["`new` is in no row"]);
    }

    #[test]
    fn a_circle_of_any_length_is_named() {
        let circle_among = |files: &[(&str, &str)]| {
            let mut imports = Imports::new();
            files.iter().for_each(|(module, source)| note_imports(module, source, &mut imports));
            circle(&imports)
        };
        let (a, b) = (("a", "use crate::{a::A, b::B, d::D};"), ("b", "use crate::c::C;"));
        assert_eq!(
            circle_among(&[a, b, ("c", "use crate::d::D;\n/// [crate::a]"), ("d", "")]),
            None
        );
        assert_eq!(circle_among(&[a, b, ("c", "use crate::a::A;")]).unwrap(), "a -> b -> c -> a");
        assert_eq!(
            circle_among(&[a, b, ("c", ""), ("c", "crate::b::f()")]).unwrap(),
            "b -> c -> b"
        );
    }
}
