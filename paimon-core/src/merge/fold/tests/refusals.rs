//! What is refused when it is written, so that it cannot fail or vanish when it is read.

use serde_json::json;

use super::*;

const PARTIAL: &str = "merge-engine=partial-update";
const GROUPED: &str = "merge-engine=partial-update fields.g.sequence-group=v";
const AGGREGATED: &str = "merge-engine=aggregation";
const SUM: &str = "fields.v.aggregate-function=sum";
const MAX: &str = "fields.v.aggregate-function=max";
const REMOVE_ON_GROUP: &str = "partial-update.remove-record-on-sequence-group=g";

fn table(options: &[&str]) -> Table {
    Table::new("k INT NOT NULL, g INT, v INT, w INT", &options.join(" "))
}

/// An empty `reason` stands for success.
#[track_caller]
fn expect<T>(result: Result<T>, reason: &str) {
    let message = result.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(
        message.contains(reason) && message.is_empty() == reason.is_empty(),
        "{message:?} lacks {reason:?}"
    );
}

#[test]
fn a_retraction_needs_a_meaning() {
    let remove = "aggregation.remove-record-on-delete=true";
    let keep = "fields.v.ignore-retract";
    for (options, update_before, delete) in [
        (&[PARTIAL][..], "'ignore-delete'", "'ignore-delete'"),
        (&[PARTIAL, "ignore-delete=true"], "", ""),
        (&[PARTIAL, "ignore-update-before=true"], "", "a -D row"),
        (&[GROUPED, SUM], "", ""),
        (&[GROUPED, MAX, REMOVE_ON_GROUP], keep, keep),
        (&[AGGREGATED, MAX], keep, keep),
        (&[AGGREGATED, MAX, "fields.v.ignore-retract=true"], "", ""),
        (&[AGGREGATED, MAX, remove], keep, ""),
    ] {
        let folder = table(options).folder();
        expect(folder.check_retraction(RowKind::UpdateAfter), "");
        expect(folder.check_retraction(RowKind::UpdateBefore), update_before);
        expect(folder.check_retraction(RowKind::Delete), delete);
    }
    for (options, reason) in
        [([AGGREGATED, SUM], ""), ([AGGREGATED, ""], "NOT NULL"), ([GROUPED, ""], "NOT NULL")]
    {
        let table = Table::new("k INT NOT NULL, g INT, v INT NOT NULL", &options.join(" "));
        expect(table.folder().check_retraction(RowKind::Delete), reason);
    }
}

#[test]
fn an_update_has_its_full_effect_or_is_refused() {
    for (options, column, reason) in [
        (&[][..], "v", ""),
        (&[], "x", "no column `x`"),
        (&["sequence.field=g"], "v", ""),
        (&["merge-engine=first-row"], "v", "first-row"),
        (&[AGGREGATED], "v", "aggregation"),
        (&[GROUPED], "v", ""),
        (&[GROUPED, SUM], "w", "a second time"),
        (&[GROUPED, MAX], "w", ""),
        (&[GROUPED, MAX], "v", "keeps its max"),
    ] {
        let Table { schema, options } = table(options);
        expect(check_update(&schema, &options, &[column.to_owned()]), reason);
    }
    let (descending, unordered) = ("sequence.field.sort-order=descending", json!([1, null, 1, 1]));
    for (options, column, old, new, reason) in [
        (&[][..], "k", json!([1, 1, 1, 1]), json!([1, 1, 2, 1]), ""),
        (&[], "k", json!([1, 1, 1, 1]), json!([2, 1, 1, 1]), "primary key"),
        (&["sequence.field=g"], "g", json!([1, 5, 1, 1]), json!([1, 5, 2, 1]), ""),
        (&["sequence.field=g"], "g", json!([1, 5, 1, 1]), json!([1, 6, 1, 1]), ""),
        (&["sequence.field=g"], "g", json!([1, 5, 1, 1]), json!([1, 4, 1, 1]), "sequence.field"),
        (&["sequence.field=g"], "g", json!([1, 5, 1, 1]), unordered.clone(), "sequence.field"),
        (&["sequence.field=g", descending], "g", json!([1, 5, 1, 1]), json!([1, 6, 1, 1]), "win"),
        (&[GROUPED], "g", json!([1, 5, 1, 1]), json!([1, 6, 1, 1]), ""),
        (&[GROUPED], "g", json!([1, 5, 1, 1]), json!([1, 4, 1, 1]), "orders a sequence group"),
        (&[GROUPED], "v", json!([1, 1, 1, null]), json!([1, 1, null, null]), ""),
        (&[GROUPED], "v", unordered.clone(), json!([1, null, 2, 1]), "ordering columns are null"),
        (&[GROUPED], "w", unordered.clone(), json!([1, null, 1, 2]), ""),
        (&[GROUPED], "w", json!([1, 1, 2, 2]), json!([1, 1, 2, null]), "cannot be set to NULL"),
        (&[GROUPED], "w", json!([1, 1, 2, null]), json!([1, 1, 2, null]), ""),
    ] {
        let table = table(options);
        let [old, new] = [old, new].map(|row| table.columns(&[row.as_array().unwrap()]));
        let set = [column.to_owned()];
        expect(check_updated_rows(&table.schema, &table.options, &set, &old, &new), reason);
    }
}

#[test]
fn a_delete_removes_the_row_or_is_refused() {
    for (options, reason) in [
        (&[][..], ""),
        (&["ignore-delete=true"], "ignore-delete"),
        (&["rowkind.field=w"], "rowkind.field"),
        (&["merge-engine=first-row"], "first-row"),
        (&[PARTIAL], "remove-record-on-delete"),
        (&[GROUPED], "remove-record-on-sequence-group"),
        (&[GROUPED, REMOVE_ON_GROUP], ""),
        (&[AGGREGATED, SUM], "aggregation.remove-record-on-delete"),
    ] {
        let Table { schema, options } = table(options);
        expect(check_delete(&schema, &options), reason);
    }
    let table = table(&[GROUPED, REMOVE_ON_GROUP]);
    let unordered = table.columns(&[json!([1, null, 2, 2]).as_array().unwrap()]);
    expect(rows_to_delete(&table.schema, &table.options, &unordered), "null in some row");
}

#[test]
fn a_deleted_row_stays_out_of_its_keys_next_row() {
    for options in [
        [AGGREGATED, SUM, "aggregation.remove-record-on-delete=true"],
        [PARTIAL, "partial-update.remove-record-on-delete=true", "sequence.field=g"],
        [GROUPED, SUM, REMOVE_ON_GROUP],
    ] {
        let table = table(&options);
        let [old, new] =
            [json!(["+I", [1, 1, 10, 10]]), json!(["+I", [1, 2, 5, null]])].map(|r| record(&r));
        let delete =
            rows_to_delete(&table.schema, &table.options, &table.columns(&[&old.1])).unwrap();
        let delete = (RowKind::Delete, delete.iter().map(|c| json::value_at(c, 0)).collect());
        let groups = [vec![old.clone(), delete.clone()], vec![old, delete.clone(), new.clone()]];
        assert_eq!(table.fold(&groups, true).unwrap(), [delete, new]);
    }
}

#[test]
fn damaged_bitmaps_are_refused() {
    for (function, whole) in [
        ("rbm32", "3a30000001000000000001001000000001000900"),
        (
            "rbm64",
            "01010000000000000004000000000000012a05000000000000000001000000fe01000000010201000000\
             03f201000000000000000000000000000000",
        ),
    ] {
        let table = Table::new(
            "k INT, v BYTES",
            &format!("{AGGREGATED} fields.v.aggregate-function={function}"),
        );
        let check =
            |hex: &str| table.folder().check_values(&table.columns(&[&[json!(1), json!(hex)]]));
        expect(check(whole), "");
        for at in (0..whole.len()).step_by(2) {
            expect(check(&whole[..at]), "column `v`: a value is not a serialised");
            // A changed byte may leave a valid bitmap, but must not cause a panic.
            for byte in ["00", "ff"] {
                let changed = check(&format!("{}{byte}{}", &whole[..at], &whole[at + 2..]));
                assert!(changed.err().is_none_or(|e| e.kind() == crate::ErrorKind::InvalidInput));
            }
        }
    }
}

#[test]
fn a_narrow_decimal_sum_must_fit_in_the_end() {
    let table = Table::new("k INT, v DECIMAL(3, 1)", &format!("{AGGREGATED} {SUM}"));
    let history = records(&json!([["+I", [1, "900"]], ["+I", [1, "200"]], ["-U", [1, "300"]]]));
    expect(
        table.fold(&[history[..2].to_vec()], true),
        "column `v`: the sum does not fit DECIMAL(3, 1)",
    );
    assert_eq!(table.fold(&[history], true).unwrap(), [record(&json!(["+I", [1, "800"]]))]);
}
