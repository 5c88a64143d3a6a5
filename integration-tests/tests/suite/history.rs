//! Tags, branches, incremental reads and system tables: Java and this project on one table.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use integration_tests::engines::{DataFusion, Reader, Writer};
use integration_tests::{Action, Definition, Location, Query, Row, Value, difference};
use paimon_core::{Field, RowKind, Table, block_on};
use serde_json::Value as Json;

use crate::{JAVA, insert, integers};

const SYSTEM_TABLES: &str = "snapshots schemas options audit_log binlog ro files tags branches \
    consumers manifests aggregation_fields partitions buckets statistics table_indexes";
const HOUR: i64 = 3_600_000;

fn definition(options: &str) -> Result<Definition> {
    let keyed = Definition::new("k BIGINT, p INT, v INT")?.key(&["p", "k"]).partition(&["p"]);
    let options = options.split_whitespace().filter_map(|option| option.split_once('='));
    Ok(options.fold(keyed, |definition, (key, value)| definition.option(key, value)))
}

fn suffixed(table: &Location, suffix: &str) -> Result<Location> {
    let named = Location { name: format!("{}{suffix}", table.name), ..table.clone() };
    Ok(Location { definition: Definition::new(&JAVA.columns(&named)?)?, ..named })
}

/// The rows that both read, sorted.
fn agreed(ours: &DataFusion, table: &Location, suffix: &str, query: &Query) -> Result<Vec<Row>> {
    let table = suffixed(table, suffix)?;
    let (mut expected, mut found) = (JAVA.read(&table, query)?, ours.read(&table, query)?);
    // Java lets the nanoseconds of a tag's creation through, although the column is TIMESTAMP(3).
    for value in expected.iter_mut().flatten().filter(|_| suffix == "$tags") {
        if let Value::Timestamp(nanos) = value {
            *nanos -= *nanos % 1_000_000;
        }
    }
    expected.sort();
    found.sort();
    match difference(&expected, &found) {
        Some(difference) => bail!("{} with {query:?}: {difference}", table.name),
        None => Ok(found),
    }
}

/// Three rounds of changes, each followed by a tag.
fn fill(writer: &dyn Writer, table: &Location, tag: &dyn Fn(&str) -> Result<()>) -> Result<()> {
    writer.apply(table, &Action::Create)?;
    writer.apply(table, &insert([[1, 1, 10], [2, 1, 20], [3, 2, 30], [5, 1, 50]].map(integers)))?;
    tag("first")?;
    let changes =
        vec![(RowKind::UpdateAfter, integers([1, 1, 11])), (RowKind::Insert, integers([4, 3, 40]))];
    writer.apply(table, &Action::Write(changes))?;
    tag("second")?;
    writer.apply(table, &Action::Compact([("p".to_owned(), "1".to_owned())].into()))?;
    writer.apply(table, &Action::Write(vec![(RowKind::Delete, integers([2, 1, 20]))]))?;
    tag("third")
}

fn fill_by_java(table: &Location) -> Result<()> {
    let tag = |name: &str| {
        JAVA.history(table, &format!("tag {name} {} 90061500ms", JAVA.snapshots(table)?.len()))
    };
    fill(&*JAVA, table, &tag)
}

fn fill_by_us(ours: &DataFusion, table: &Location) -> Result<()> {
    let call =
        |name: &str| format!("CALL sys.create_tag('{}', '{name}', NULL, '36 h')", table.name);
    fill(ours, table, &|name| ours.sql(&call(name)).map(drop))
}

#[test]
fn system_tables_are_javas() -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let ours = DataFusion::open(warehouse.path())?;
    let by_java = Location::new(warehouse.path(), "a", definition("bucket=2")?);
    fill_by_java(&by_java)?;
    JAVA.history(&by_java, "branch fix second")?;
    let by_us = Location::new(warehouse.path(), "b", definition("deletion-vectors.enabled=true")?);
    fill_by_us(&ours, &by_us)?;
    ours.sql(
        "CALL sys.reset_consumer('b', 'feed', 2); CALL sys.create_branch('b', 'fix', 'second')",
    )?;
    ours.sql(
        "INSERT INTO b VALUES (5, 1, NULL); ANALYZE TABLE b COMPUTE STATISTICS FOR ALL COLUMNS",
    )?;
    let columns = "d DATE, t TIMESTAMP(3), x DOUBLE, n DECIMAL(9, 2), s STRING, b BOOLEAN";
    let append = Location::new(warehouse.path(), "c", Definition::new(columns)?.partition(&["d"]));
    ours.apply(&append, &Action::Create)?;
    ours.sql(
        "INSERT INTO c VALUES (DATE '2024-05-14', TIMESTAMP '2024-05-14 10:30:00', 1e9, 1.5, 'é', TRUE),
            (NULL, NULL, NULL, NULL, NULL, NULL);
        ANALYZE TABLE c COMPUTE STATISTICS FOR COLUMNS d, t, x, n, s, b",
    )?;

    let mut faults = Vec::new();
    for table in [&by_java, &by_us, &append] {
        for name in SYSTEM_TABLES.split_whitespace() {
            faults.extend(compare(&ours, table, &format!("${name}")).err());
        }
    }
    faults.extend(compare(&ours, &by_us, "$branch_fix$files").err());
    assert!(faults.is_empty(), "{faults:#?}");
    Ok(())
}

fn compare(ours: &DataFusion, table: &Location, suffix: &str) -> Result<()> {
    let shown = suffixed(table, suffix)?;
    let opened = block_on(Table::open(&shown.folder().to_string_lossy(), BTreeMap::new()))?;
    let spell = |fields: &[Field]| -> Vec<String> {
        fields.iter().map(|field| format!("{} {}", field.name, field.data_type)).collect()
    };
    let (expected, found) =
        (spell(&shown.definition.schema.fields), spell(&opened.schema().fields));
    if expected != found {
        bail!("{}: Java has {expected:?}, not {found:?}", shown.name);
    }
    // Java dates a branch by its folder, which changes with what is in it.
    let query = match suffix {
        "$branches" => Query::default().columns(&["branch_name"]),
        _ => Query::default(),
    };
    agreed(ours, table, suffix, &query).map(drop)
}

#[test]
fn versions_and_changes_read_as_in_java() -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let ours = DataFusion::open(warehouse.path())?;
    for (name, options) in [("a", "bucket=1"), ("b", "bucket=1 changelog-producer=lookup")] {
        let table = Location::new(warehouse.path(), name, definition(options)?);
        if name == "a" {
            fill_by_java(&table)?
        } else {
            fill_by_us(&ours, &table)?
        }
        let last = JAVA.snapshots(&table)?.len();
        let option = |key: &str, value: &str| Query::default().option(key, value);
        let first = agreed(&ours, &table, "", &option("scan.tag-name", "first"))?;
        assert_eq!(first, [[1, 1, 10], [2, 1, 20], [3, 2, 30], [5, 1, 50]].map(integers));
        agreed(&ours, &table, "", &option("scan.version", "second"))?;
        agreed(&ours, &table, "", &option("scan.timestamp", "2100-01-01 00:00:00"))?;
        for tags in ["first,second", "first,third", "second,third", "third,third"] {
            for suffix in ["", "$audit_log"] {
                agreed(&ours, &table, suffix, &option("incremental-between", tags))?;
            }
        }
        let ranges = [
            option("incremental-between", &format!("1,{last}")),
            option("incremental-between-timestamp", "1970-01-02 00:00:00,2100-01-01 00:00:00"),
        ];
        for range in ranges {
            for mode in ["auto", "delta", "changelog", "diff"] {
                let query = range.clone().option("incremental-between-scan-mode", mode);
                agreed(&ours, &table, "$audit_log", &query)?;
                if mode != "diff" {
                    agreed(&ours, &table, "$binlog", &query)?;
                }
            }
        }
    }
    Ok(())
}

#[test]
fn each_goes_on_from_the_others_branches_and_rollbacks() -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let ours = DataFusion::open(warehouse.path())?;
    for (name, is_java_first) in [("a", true), ("b", false)] {
        let table = Location::new(warehouse.path(), name, definition("bucket=1")?);
        let act = |java: &str, procedure: &str, arguments: &str| match is_java_first {
            true => JAVA.history(&table, java),
            false => ours.sql(&format!("CALL sys.{procedure}('{name}', {arguments})")).map(drop),
        };
        let other: &dyn Writer = if is_java_first { &ours } else { &*JAVA };
        let read = |suffix| agreed(&ours, &table, suffix, &Query::default());
        if is_java_first {
            fill_by_java(&table)?
        } else {
            fill_by_us(&ours, &table)?
        }

        act("branch fix first", "create_branch", "'fix', 'first'")?;
        let branch = Location { name: format!("{name}$branch_fix"), ..table.clone() };
        other.apply(&branch, &insert([[1, 1, 12], [9, 9, 90]].map(integers)))?;
        let on_branch = [[1, 1, 12], [2, 1, 20], [3, 2, 30], [5, 1, 50], [9, 9, 90]].map(integers);
        assert_eq!(read("$branch_fix")?, on_branch);

        ours.apply(&table, &Action::SetOption("scan.fallback-branch".into(), "fix".into()))?;
        let mixed = [[1, 1, 11], [3, 2, 30], [4, 3, 40], [5, 1, 50], [9, 9, 90]].map(integers);
        assert_eq!(read("")?, mixed);
        ours.apply(&table, &Action::ResetOption("scan.fallback-branch".into()))?;

        act("fast-forward fix", "fast_forward", "'fix'")?;
        other.apply(&table, &insert([integers([2, 1, 21])]))?;
        assert_eq!(read("")?[..2], [[1, 1, 12], [2, 1, 21]].map(integers));
        assert_eq!(read("$tags")?.len(), 1);

        act("rollback first", "rollback_to", "'first'")?;
        other.apply(&table, &insert([integers([3, 2, 31])]))?;
        assert_eq!(read("")?, [[1, 1, 10], [2, 1, 20], [3, 2, 31], [5, 1, 50]].map(integers));
        assert_eq!(JAVA.snapshots(&table)?, ["APPEND", "APPEND"]);
        assert_eq!(read("$branch_fix")?, on_branch);
    }
    Ok(())
}

#[test]
fn automatic_tags_are_javas() -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let ours = DataFusion::open(warehouse.path())?;
    let settings = [
        "tag.automatic-creation=process-time",
        "tag.automatic-creation=process-time tag.creation-period=hourly tag.num-retained-max=3 \
         tag.period-formatter=without_dashes_and_spaces sink.process-time-zone=Asia/Kolkata",
        "tag.automatic-creation=watermark tag.creation-period=two-hours tag.creation-delay=20min",
        "tag.automatic-creation=watermark tag.creation-period-duration=90min \
         tag.automatic-completion=true",
    ];
    for (number, options) in settings.into_iter().enumerate() {
        let mut tags = Vec::new();
        for who in ["java", "ours"] {
            let name = format!("{who}{number}");
            let table = Location::new(warehouse.path(), &name, definition("write-only=true")?);
            ours.apply(&table, &Action::Create)?;
            for (id, tenths) in [(1, 1), (2, 5), (3, 21), (4, 24), (5, 230), (6, 241), (7, 800)] {
                ours.apply(&table, &insert([integers([id, 1, 0])]))?;
                backdate(&table.folder(), id, 480_000 * HOUR + tenths * HOUR / 10)?;
            }
            for (key, value) in options.split_whitespace().filter_map(|o| o.split_once('=')) {
                ours.apply(&table, &Action::SetOption(key.into(), value.into()))?;
            }
            match who {
                "java" => JAVA.history(&table, "auto-tag")?,
                _ => drop(ours.sql(&format!("CALL sys.trigger_tag_automatic_creation('{name}')"))?),
            }
            tags.push(ours.sql(&format!("SELECT tag_name, snapshot_id FROM {name}$tags"))?);
        }
        assert!(tags[0].len() >= 3, "{options}: {tags:?}");
        assert_eq!(tags[0], tags[1], "{options}");
    }
    Ok(())
}

fn backdate(table: &Path, id: i64, millis: i64) -> Result<()> {
    let path = table.join(format!("snapshot/snapshot-{id}"));
    let mut snapshot: Json = serde_json::from_slice(&fs::read(&path).context("no snapshot")?)?;
    (snapshot["timeMillis"], snapshot["watermark"]) = (millis.into(), millis.into());
    Ok(fs::write(path, snapshot.to_string())?)
}
