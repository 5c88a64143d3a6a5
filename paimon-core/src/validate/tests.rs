use super::*;
use crate::types::{DataType, Field, TypeKind};

const COLUMNS: &str = "k INT, p STRING, v INT, s STRING, t TIMESTAMP(3), a ARRAY<INT>, \
                       r ROW<x INT>, n ARRAY<ROW<x INT, y INT>>, m MAP<INT, ROW<x INT, y INT>>, \
                       b BYTES";

fn schema(columns: &str, options: &str) -> Schema {
    let row: DataType = format!("ROW<{columns}>").parse().unwrap();
    let TypeKind::Row(fields) = row.kind else { unreachable!() };
    let pairs = options.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.fold(Schema::new(fields), |schema, (key, value)| {
        schema.with_option(key, value.replace('~', " "))
    })
}

/// An empty `reason` stands for success.
#[track_caller]
fn expect<T>(result: Result<T>, reason: &str, case: &str) {
    let message = result.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(
        message.contains(reason) && message.is_empty() == reason.is_empty(),
        "{case}: {message:?}"
    );
}

#[test]
fn whatever_java_rejects_is_refused_with_the_reason() {
    let lines = include_str!("../../tests/data/definitions.txt").lines();
    for line in lines.filter(|line| !line.starts_with('#')) {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let [java, key, partition, options, reason] = cells[..] else { panic!("{line}") };
        assert!(java == "accepts" || !reason.is_empty(), "{line}");
        let definition = schema(COLUMNS, options)
            .with_primary_keys(key.split_terminator(','))
            .with_partition_keys(partition.split_terminator(','));
        expect(normalize(definition), reason, line);
    }
}

#[test]
fn names_and_types_are_checked_at_every_depth() {
    let column = |name: &str, kind| Field::new(name, DataType::new(kind));
    let list = |kind| TypeKind::Array(Box::new(DataType::new(kind)));
    let twins = vec![column("x", TypeKind::Int), column("x", TypeKind::Date)];
    for (fields, reason) in [
        (vec![], "at least one column"),
        (twins.clone(), "`x` is named twice"),
        (vec![column("c", list(TypeKind::Row(twins)))], "column `c`: fields of a ROW"),
        (vec![column("c", TypeKind::Row(vec![]))], "at least one field"),
        (vec![column(" ", TypeKind::Int)], "blank"),
        (vec![column("_KEY_c", TypeKind::Int)], "reserved"),
        (vec![column("rowkind", TypeKind::Int)], "reserved"),
        (vec![column("c", list(TypeKind::Decimal(39, 0)))], "precision"),
        (vec![column("c", TypeKind::Decimal(5, 6))], "scale"),
        (vec![column("c", TypeKind::Char(0))], "length"),
        (vec![column("c", TypeKind::Timestamp(10))], "precision"),
        (vec![column("c", (0..40).fold(TypeKind::Int, |kind, _| list(kind)))], "nested more than"),
    ] {
        expect(normalize(Schema::new(fields)), reason, reason);
    }
}

#[test]
fn a_definition_is_stored_as_java_stores_it() {
    let columns = "k INT, r ROW<x ROW<y INT>, z INT>, p STRING";
    let mut stored =
        normalize(schema(columns, "primary-key=p,~k partition=p bucket=2 bucket-key=~k")).unwrap();
    assert_eq!(stored.primary_keys, ["p", "k"]);
    assert_eq!(stored.partition_keys, ["p"]);
    assert_eq!(stored.options, schema(columns, "bucket=2 bucket-key=k").options);
    assert_eq!(
        Vec::from_iter(stored.fields.iter().map(|f| (f.id, f.data_type.nullable))),
        [(0, false), (1, true), (5, false)]
    );
    let mut nested = Vec::new();
    stored.fields[1].data_type.visit_fields(&mut |field| nested.push(field.id));
    assert_eq!(nested, [3, 2, 4]);
}

#[test]
fn options_that_shaped_stored_files_stay() {
    for (old, new, reason) in [
        ("bucket=2", "bucket=4", ""),
        ("", "deletion-vectors.enabled=true ignore-delete=true", ""),
        ("merge-engine=first-row", "merge-engine=first-row write-only=true", ""),
        ("", "merge-engine=first-row", "'merge-engine' cannot be changed"),
        ("rowkind.field=s", "", "'rowkind.field' cannot be changed"),
        ("", "bucket=4", "between -1 and"),
        ("bucket=4", "bucket=-1", "between -1 and"),
        ("bucket=4", "", "not reset"),
        ("deduplicate.ignore-delete=true", "", "'ignore-delete' cannot be changed"),
        ("", "partition.legacy-name=false", "directories"),
    ] {
        let [before, after] =
            [old, new].map(|options| schema(COLUMNS, options).with_partition_keys(["p"]));
        expect(check_option_change(&before, &after, true), reason, new);
        expect(check_option_change(&before, &after, false), "", new);
    }
    let moved = check_option_change(&schema(COLUMNS, ""), &schema(COLUMNS, "path=/x"), false);
    expect(moved, "'path' cannot be changed", "path");
}
