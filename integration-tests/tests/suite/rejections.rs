//! What Java refuses to create, `CREATE TABLE` refuses too, with the reason.

use anyhow::Result;
use integration_tests::engines::{DataFusion, Writer};
use integration_tests::{Action, Definition, Location};

use crate::JAVA;

const COLUMNS: &str = "id INT, pt INT, n INT, seq INT, s STRING, tags ARRAY<INT>";

/// The primary key, the partition keys, the options, and what our message must name.
const REJECTED: &[(&str, &str, &str, &str)] = &[
    ("absent", "", "", "absent"),
    ("id", "absent", "", "absent"),
    ("tags", "", "", "tags"),
    ("", "tags", "", "tags"),
    ("pt", "pt", "", "partition"),
    ("id", "", "bucket=0", "bucket"),
    ("id", "", "bucket=2 bucket-key=n", "bucket-key"),
    ("id", "", "bucket-key=id", "bucket-key"),
    ("id,pt", "pt", "bucket=2 bucket-key=pt", "bucket-key"),
    ("", "", "bucket=2", "bucket-key"),
    ("", "", "bucket=2 bucket-key=tags", "tags"),
    ("", "", "changelog-producer=input", "changelog-producer"),
    ("", "", "full-compaction.delta-commits=1", "full-compaction.delta-commits"),
    ("id", "", "merge-engine=newest", "merge-engine"),
    ("id", "", "changelog-producer=always", "changelog-producer"),
    ("id", "", "merge-engine=first-row changelog-producer=input", "first-row"),
    ("id", "", "merge-engine=first-row sequence.field=seq", "sequence.field"),
    ("id", "", "merge-engine=first-row deletion-vectors.enabled=true", "first-row"),
    (
        "id",
        "",
        "deletion-vectors.enabled=true changelog-producer=full-compaction",
        "changelog-producer",
    ),
    ("id", "", "sequence.field=absent", "absent"),
    ("id", "", "sequence.field=seq,seq", "seq"),
    ("id", "pt", "sequence.field=seq", "sequence.field"),
    ("id", "", "rowkind.field=absent", "absent"),
    ("id", "", "merge-engine=aggregation fields.absent.aggregate-function=sum", "absent"),
    ("id", "", "merge-engine=aggregation sequence.field=n fields.n.aggregate-function=sum", "`n`"),
    ("id", "", "merge-engine=partial-update fields.seq.sequence-group=absent", "absent"),
    ("id", "", "merge-engine=partial-update fields.absent.sequence-group=n", "absent"),
    (
        "id",
        "",
        "merge-engine=partial-update fields.seq.sequence-group=s fields.n.sequence-group=s",
        "`s`",
    ),
    ("id", "", "record-level.expire-time=1d record-level.time-field=absent", "absent"),
    ("id", "", "record-level.expire-time=1d record-level.time-field=s", "record-level.time-field"),
];

#[test]
fn what_java_rejects_is_rejected_with_the_reason() -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let ours = DataFusion::open(warehouse.path())?;
    let mut faults = Vec::new();
    for (number, case @ (key, partition, options, named)) in REJECTED.iter().enumerate() {
        let names = |list: &'static str| list.split_terminator(',').collect::<Vec<_>>();
        let mut definition =
            Definition::new(COLUMNS)?.key(&names(key)).partition(&names(partition));
        for (key, value) in options.split(' ').filter_map(|option| option.split_once('=')) {
            definition = definition.option(key, value);
        }
        let table =
            |by| Location::new(warehouse.path(), &format!("{by}{number}"), definition.clone());
        if JAVA.apply(&table("java"), &Action::Create).is_ok() {
            faults.push(format!("{case:?}: Java accepts it"));
        }
        match ours.apply(&table("ours"), &Action::Create) {
            Err(error) if error.to_string().contains(named) && !table("ours").folder().exists() => {
            }
            outcome => faults.push(format!("{case:?}: {outcome:?}")),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}
