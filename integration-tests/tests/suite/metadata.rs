//! The metadata on disk. Java's and this project's must both match the same snapshot.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use integration_tests::engines::{DataFusion, Writer};
use integration_tests::{Action, Definition, Location, Value};
use paimon_core::RowKind;
use serde_json::Value as Json;

use crate::{JAVA, files_below, insert};

const UUID: &str = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";
/// `min_sequence_number` is left out: this project gives all rows of a flush its highest number.
const FILE_COLUMNS: [&str; 13] = [
    "partition",
    "bucket",
    "level",
    "schema_id",
    "record_count",
    "deleteRowCount",
    "file_source",
    "min_key",
    "max_key",
    "max_sequence_number",
    "null_value_counts",
    "min_value_stats",
    "max_value_stats",
];
const SNAPSHOT_KEYS: [&str; 7] = [
    "version",
    "id",
    "schemaId",
    "commitKind",
    "commitIdentifier",
    "totalRecordCount",
    "deltaRecordCount",
];

fn row(id: i64, name: Option<&str>, day: i32) -> Vec<Value> {
    let tags =
        Value::List(vec![Value::List(vec![Value::text("k"), Value::List(vec![Value::Int(id)])])]);
    vec![Value::Int(id), name.map_or(Value::Null, Value::text), tags, Value::Date(day)]
}

fn definition() -> Result<Definition> {
    let columns = "id BIGINT, name VARCHAR(40), tags MAP<STRING, ROW<n INT>>, dt DATE";
    Ok(Definition::new(columns)?.partition(&["dt"]))
}

#[test]
fn primary_key_table() -> Result<()> {
    let long = Some("a name of more than sixteen characters");
    let actions = [
        insert([row(1, Some("one"), 19857), row(2, None, 19857), row(3, long, 19858)]),
        Action::SetOption("write-only".to_owned(), "true".to_owned()),
        Action::Write(vec![
            (RowKind::Delete, row(1, None, 19857)),
            (RowKind::UpdateAfter, row(2, Some("two"), 19857)),
            (RowKind::Insert, row(4, Some("four"), 19858)),
        ]),
        Action::Compact([("dt".to_owned(), "2024-05-15".to_owned())].into()),
    ];
    check("primary_key_table", definition()?.key(&["dt", "id"]), &actions)
}

#[test]
fn append_table() -> Result<()> {
    let actions = [
        insert([row(2, Some("two"), 19857), row(1, None, 19857), row(3, None, -1)]),
        Action::Overwrite(BTreeMap::new(), vec![(RowKind::Insert, row(4, Some("four"), -1))]),
    ];
    check("append_table", definition()?, &actions)
}

fn check(name: &str, definition: Definition, actions: &[Action]) -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let ours = DataFusion::open(warehouse.path())?;
    let mut settings = insta::Settings::clone_current();
    settings.add_filter(&format!(r"{UUID}-\d+"), "*");
    settings.add_filter(r#""timeMillis":\d+"#, r#""timeMillis":*"#);
    // Java leaves a nested column's null count unknown; this project records it.
    settings.add_filter(r"(name=\d+, tags=)(0|null)", "$1*");
    // Only a hint, which Java writes before anything has expired.
    settings.add_filter("snapshot/EARLIEST: 1\n", "");
    let _bound = settings.bind_to_scope();
    for (writer_name, writer) in [("java", &*JAVA as &dyn Writer), ("ours", &ours)] {
        let table = Location::new(warehouse.path(), writer_name, definition.clone());
        for action in [&Action::Create].into_iter().chain(actions) {
            writer.apply(&table, action)?;
        }
        let description = describe(&table)?;
        insta::allow_duplicates! { insta::assert_snapshot!(name, description, "Java's and ours") }
    }
    Ok(())
}

fn describe(table: &Location) -> Result<String> {
    let (mut names, mut contents) = (Vec::new(), String::new());
    for path in files_below(&table.folder()) {
        let name = path.strip_prefix(table.folder())?.display().to_string();
        if name.starts_with("schema/") || name.starts_with("snapshot/") {
            let shown = match serde_json::from_slice(&fs::read(&path)?)? {
                Json::Object(snapshot) if name.starts_with("snapshot/") => {
                    SNAPSHOT_KEYS.into_iter().map(|key| (key, snapshot[key].clone())).collect()
                }
                whole => whole,
            };
            contents += &format!("{name}: {shown}\n");
        } else if !name.starts_with("manifest/") {
            names.push(name);
        }
    }
    let mut files = JAVA.system_table(table, "$files", &FILE_COLUMNS)?;
    files.sort();
    let (names, columns, files) = (names.join("\n"), FILE_COLUMNS.join(", "), files.join("\n"));
    Ok(format!("{names}\n\n{contents}\nThe manifests, as Java reads them: {columns}\n{files}"))
}
