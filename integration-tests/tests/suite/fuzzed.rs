//! Replays the fuzzers' seeds, which must parse, and their findings, which must not panic.

use std::path::Path;

use paimon_core::Result;
use paimon_core::internals::parsers;
use paimon_sql::Script;

use crate::files_below;

type Parser = fn(&[u8]) -> Result<()>;

fn sql(input: &[u8]) -> Result<()> {
    Vec::from_iter(Script::new(&String::from_utf8_lossy(input)))
        .into_iter()
        .try_for_each(|s| s.map(drop))
}

#[test]
fn seeds_parse_and_findings_do_not_panic() {
    let targets: [(&str, Parser); _] = [
        ("binary_rows", parsers::binary_rows),
        ("deletion_vectors", parsers::deletion_vectors),
        ("file_indexes", parsers::file_indexes),
        ("manifests", parsers::manifests),
        ("sql", sql),
        ("type_strings", parsers::type_strings),
    ];
    for (name, parse) in targets {
        let [seeds, findings] =
            ["seeds", "findings"].map(|kind| Path::new("../fuzz").join(kind).join(name));
        assert!(!files_below(&seeds).is_empty(), "{name}");
        for seed in files_below(&seeds) {
            let parsed = parse(&std::fs::read(&seed).unwrap());
            assert!(parsed.is_ok(), "{}: {parsed:?}", seed.display());
        }
        for finding in if findings.exists() { files_below(&findings) } else { Vec::new() } {
            let input = std::fs::read(&finding).unwrap();
            assert!(
                std::panic::catch_unwind(|| drop(parse(&input))).is_ok(),
                "{}",
                finding.display()
            );
        }
    }
}
