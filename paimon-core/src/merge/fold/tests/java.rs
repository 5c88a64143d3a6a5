//! Compares the folder with results recorded from Java Paimon by `tests/data/FoldCases.java`.

use super::*;

fn table(line: &Value) -> Table {
    let row = line["type"].as_str().unwrap();
    let pair = |(key, value): (&String, &Value)| format!("{key}={}", value.as_str().unwrap());
    let mut options = line["options"].as_object().unwrap().clone();
    // Java's default, which is not ours.
    let row_type: crate::DataType = row.parse().unwrap();
    let TypeKind::Row(fields) = row_type.kind else { panic!("{row}") };
    for function in ["sum", "product"] {
        for field in &fields {
            let key = format!("fields.{}.{function}.fail-on-overflow", field.name);
            options.entry(key).or_insert("false".into());
        }
    }
    let options: Vec<_> = options.iter().map(pair).collect();
    Table::new(&row["ROW<".len()..row.len() - 1], &options.join(" "))
}

fn check(table: &Table, cases: &[Value]) {
    let (failing, passing): (Vec<_>, Vec<_>) = cases.iter().partition(|c| c["result"].is_null());
    for case in failing {
        let result = table.fold(&[records(&case["records"])], false);
        assert_eq!(result.map_err(|e| e.kind()), Err(crate::ErrorKind::InvalidInput), "{case}");
    }
    let groups: Vec<_> = passing.iter().map(|case| records(&case["records"])).collect();
    for ((case, group), ours) in
        passing.iter().zip(&groups).zip(table.fold(&groups, false).unwrap())
    {
        let javas = record(&case["result"]);
        assert_eq!(ours.0, javas.0, "{case}");
        for (at, field) in table.schema.fields.iter().enumerate() {
            let is_unordered =
                field.name.starts_with("set") || matches!(field.kind(), TypeKind::Map(..));
            let [ours, javas] = [&ours, &javas].map(|(_, row)| {
                let mut value = row[at].clone();
                if let Some(elements) = value.as_array_mut().filter(|_| is_unordered) {
                    elements.sort_by_key(Value::to_string);
                }
                value.to_string()
            });
            let input = || {
                Value::from_iter(
                    group.iter().map(|(kind, row)| format!("{} {}", kind.as_str(), row[at])),
                )
            };
            assert_eq!(ours, javas, "{} of key {} from {}", field.name, group[0].1[0], input());
        }
    }
}

#[test]
fn every_function_gives_javas_results() {
    let packed = &include_bytes!("../../../../tests/data/fold-cases.jsonl.gz")[..];
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(packed)).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let tables: Vec<_> = lines.chunk_by(|_, next| next.get("records").is_some()).collect();
    assert_eq!(tables.len(), 18);
    for lines in tables {
        check(&table(&lines[0]), &lines[1..]);
    }
}
