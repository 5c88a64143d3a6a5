//! Generates `docs/options.md` from the declarations.

use std::path::Path;

use super::declare::Declaration;
use super::honoured::{ColumnSettings, TableSettings};
use super::is_immutable;
use super::others::{Access, HARMLESS, REFUSED};

const INTRODUCTION: &str = "\
<!-- Generated from paimon-core/src/options by `UPDATE_DOCS=1 cargo test -p paimon-core options`. -->

# Table options

Options have Java Paimon's keys and values, and its defaults except where
[results differ](compatibility.md#where-results-differ). Each option that Java Paimon 2.1.0 defines is
[honoured](#honoured), [refused](#refused) with a message that names it, or [harmless](#harmless).

Any other key is stored with the table as a property of your own, such as `team`. It is refused if it
is a slip away from a known key (`buckets`, `merge_engine`) or starts like a group of them
(`snapshot.retention`). A hint, or an option for one read or write, must be a known key.

Sizes take `b`, `kb`, `mb`, `gb` or `tb` (powers of 1024; bytes without a unit). Durations take `ms`,
`s`, `min`, `h` or `d` (milliseconds without a unit). A *fixed* option cannot be changed once the
table has a snapshot.
";

fn code_list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    items.into_iter().map(|item| format!("`{item}`")).collect::<Vec<_>>().join(", ")
}

fn honoured(declarations: &[Declaration], prefix: &str) -> String {
    let row = |option: &Declaration| {
        let key = option.keys[0];
        let default = code_list(option.default);
        let mut meaning = option.description.trim().to_owned();
        if option.keys.len() > 1 {
            meaning += &format!(" Also {}.", code_list(option.keys[1..].iter().copied()));
        }
        if is_immutable(key) {
            meaning += " *Fixed.*";
        }
        format!("| `{prefix}{key}` | {} | {default} | {meaning} |\n", (option.expected)())
    };
    let rows: String = declarations.iter().map(row).collect();
    format!("| Option | Value | Default | Meaning |\n| --- | --- | --- | --- |\n{rows}")
}

fn refused(access: Access) -> String {
    let entry = |(key, inert): (&str, &str)| match inert {
        "" => format!("`{key}`"),
        _ => format!("`{key}` ({})", inert.replace('|', " or ")),
    };
    let rows: String = (REFUSED.iter().filter(|refusal| refusal.access == access))
        .map(|refusal| {
            let keys: Vec<_> = refusal.entries().map(entry).collect();
            format!("| {} | {} |\n", refusal.feature, keys.join(", "))
        })
        .collect();
    format!("| Asks for | Options |\n| --- | --- |\n{rows}")
}

fn page() -> String {
    let harmless: String = (HARMLESS.iter())
        .map(|(reason, keys)| format!("| {reason} | {} |\n", code_list(keys.split(' '))))
        .collect();
    format!(
        "{INTRODUCTION}\n## Honoured\n\n{}\n### For one column\n\n{}\n## Refused\n\n\
         A refused option is accepted with the value in brackets, which asks for nothing beyond \
         Java's\ndefault. `*` stands for any text.\n\n\
         ### For reading and writing\n\n{}\n\
         The functions `hll_sketch` and `theta_sketch`, and values of `scan.mode` that are not \
         listed\nabove, are refused too.\n\n\
         ### For writing\n\n{}\n\
         `bucket` = -2 (postponed buckets) is refused for writing too.\n\n\
         ### When they are set\n\n\
         `CREATE TABLE`, `ALTER TABLE` and hints refuse these. A table that already has one is \
         read and\nwritten, and the option does nothing here.\n\n{}\n\
         They also refuse an option that could have no effect on the table, such as `merge-engine` \
         without\na primary key, `aggregate-function` under `deduplicate`, or a `path` that the \
         catalog would not use.\n\n\
         ## Harmless\n\nUnless they are listed above, these keys change no result. They are \
         stored and otherwise ignored.\n\n| They | Options |\n| --- | --- |\n{harmless}",
        honoured(TableSettings::DECLARATIONS, ""),
        honoured(ColumnSettings::DECLARATIONS, "fields.<column>."),
        refused(Access::Reading),
        refused(Access::Writing),
        refused(Access::Giving),
    )
}

#[test]
fn the_options_page_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/options.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, page()).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).is_ok_and(|stored| stored == page()),
        "docs/options.md is stale; run `UPDATE_DOCS=1 cargo test -p paimon-core options`"
    );
}
