//! The tables of docs/types.md, row by row. Java writes what the engines read, and reads what they write.

use std::path::Path;

use anyhow::Result;
use arrow::datatypes::DataType as ArrowType;
use integration_tests::engines::{DataFusion, DuckDb, Polars, PythonPolars, Reader, Writer};
use integration_tests::{Action, Definition, Location, Query, Row, Value, difference};
use paimon_core::{Table, TypeKind, block_on};
use paimon_polars::{ScanArgs, WriteArgs, scan_paimon, write_paimon};
use polars::prelude::*;
use serde_json::{Value as Json, json};

use super::session::Session;
use crate::{JAVA, insert};

/// The cells under a heading of the page's tables.
fn documented(heading: &str) -> Vec<&'static str> {
    let cells = |line: &'static str| line.split('|').map(|cell| cell.trim().trim_matches('`'));
    let mut lines = include_str!("../../../../docs/types.md").lines();
    let column = lines.find_map(|line| cells(line).position(|cell| cell == heading)).unwrap();
    let rows = lines.skip(1).take_while(|line| line.starts_with('|'));
    rows.map(|line| cells(line).nth(column).unwrap()).collect()
}

/// Two awkward values of a type.
fn samples(sql: &str) -> Json {
    match sql.trim_end_matches(" WITH LOCAL TIME ZONE") {
        "BOOLEAN" => json!([false, true]),
        "TINYINT" => json!([i8::MIN, i8::MAX]),
        "SMALLINT" => json!([i16::MIN, i16::MAX]),
        "INT" => json!([i32::MIN, i32::MAX]),
        "BIGINT" => json!([i64::MIN, i64::MAX]),
        "FLOAT" => json!(["-0.0", "3.4028235E38"]),
        "DOUBLE" => json!(["NaN", "4.9E-324"]),
        "DECIMAL(10, 2)" => json!(["-99999999.99", "0.01"]),
        "DECIMAL(38, 18)" => json!(["99999999999999999999.999999999999999999", "-1.5"]),
        "STRING" => json!(["", "longer than twelve bytes 😀"]),
        "VARCHAR(3)" | "CHAR(3)" => json!(["abc", "é😀 "]),
        "BYTES" => json!(["", "00ff00ff00ff00ff00ff00ff00ff"]),
        "VARBINARY(2)" | "BINARY(2)" => json!(["0000", "ff80"]),
        "DATE" => json!(["0001-01-01", "9999-12-31"]),
        "TIME(3)" => json!(["00:00:00.001", "23:59:59.999"]),
        "TIME(0)" => json!(["00:00:00", "23:59:59"]),
        "TIMESTAMP(0)" => json!(["0001-01-01 00:00:00", "9999-12-31 23:59:59"]),
        "TIMESTAMP(3)" => json!(["1969-12-31 23:59:59.999", "9999-12-31 23:59:59.999"]),
        "TIMESTAMP(6)" => json!(["0001-01-01 00:00:00.000001", "9999-12-31 23:59:59.999999"]),
        "TIMESTAMP(9)" => json!(["1678-01-01 00:00:00.000000001", "2261-12-31 23:59:59.999999999"]),
        "ARRAY<INT>" => json!([[], [2, null, 1]]),
        "ROW<x INT, y STRING>" => json!([[null, null], [1, "a"]]),
        "ARRAY<ROW<key STRING, value INT>>" => json!([[null], [["a", 1], ["a", null]]]),
        "MAP<STRING, INT>" => json!([[], [["a", null], ["b", 2]]]),
        "MULTISET<STRING>" => json!([[], [["a", 2], ["b", 1]]]),
        other => panic!("{other} has no samples"),
    }
}

/// A table that Java has created with a column of each type.
fn created_by_java(warehouse: &Path, name: &str, types: &[&str]) -> Result<Location> {
    let columns = types.iter().enumerate().map(|(at, sql)| format!("c{at} {sql}"));
    let table =
        Location::new(warehouse, name, Definition::new(&Vec::from_iter(columns).join(", "))?);
    JAVA.apply(&table, &Action::Create)?;
    Ok(table)
}

fn open(folder: &Path) -> Result<Table> {
    Ok(block_on(Table::open(&folder.to_string_lossy(), [].into()))?)
}

/// Arrow's keys of a map are never null, which says nothing about the mapping.
fn stored_types(folder: &Path) -> Result<Vec<TypeKind>> {
    let table = open(folder)?;
    let kinds =
        table.schema().fields.iter().map(|f| f.data_type.to_string().replace(" NOT NULL", ""));
    kinds.map(|sql| kind(&sql)).collect()
}

fn kind(sql: &str) -> Result<TypeKind> {
    Ok(sql.parse::<paimon_core::DataType>()?.kind)
}

/// `describe` spells a table's types as the engine does. `copy` reads one table and writes another,
/// which exists if the flag is set.
fn check_column(
    heading: &str,
    warehouse: &Path,
    reader: &dyn Reader,
    describe: impl Fn(&Location) -> Result<Vec<String>>,
    copy: impl Fn(&Location, &Location, bool) -> Result<()>,
) -> Result<()> {
    let (types, theirs) = (documented("Paimon"), documented(heading));
    let row = |at: usize| -> Result<Row> {
        types.iter().map(|sql| Value::parse(&samples(sql)[at], &kind(sql)?)).collect()
    };
    // Past its samples, each type is null.
    let rows = [row(0)?, row(1)?, row(2)?];
    let source = created_by_java(warehouse, "source", &types)?;
    JAVA.apply(&source, &insert(rows.clone()))?;
    assert_eq!(describe(&source)?, theirs);
    assert_eq!(difference(&rows, &reader.read(&source, &Query::default())?), None);

    let existing = created_by_java(warehouse, "existing", &types)?;
    let created = Location { name: "created".into(), ..source.clone() };
    for (target, exists) in [(&existing, true), (&created, false)] {
        copy(&source, target, exists)?;
        assert_eq!(
            difference(&rows, &JAVA.read(target, &Query::default())?),
            None,
            "{}",
            target.name
        );
    }
    let first = |cell| kind(types[theirs.iter().position(|other| other == cell).unwrap()]);
    assert_eq!(
        stored_types(&created.folder())?,
        theirs.iter().map(first).collect::<Result<Vec<_>>>()?
    );
    Ok(())
}

#[test]
fn datafusion_has_the_documented_types() -> Result<()> {
    fn spell(data_type: &ArrowType) -> String {
        match data_type {
            ArrowType::List(item) => format!("List({})", spell(item.data_type())),
            ArrowType::Map(entries, _) => spell(entries.data_type())
                .replacen("Struct(key: ", "Map(", 1)
                .replacen("value: ", "", 1),
            ArrowType::Struct(fields) => {
                let fields =
                    fields.iter().map(|f| format!("{}: {}", f.name(), spell(f.data_type())));
                format!("Struct({})", Vec::from_iter(fields).join(", "))
            }
            other => other.to_string(),
        }
    }
    let folder = tempfile::tempdir()?;
    let engine = DataFusion::open(folder.path())?;
    let describe = |table: &Location| {
        let schema = engine.schema_of(&format!("SELECT * FROM {}", table.name))?;
        Ok(schema.fields().iter().map(|field| spell(field.data_type())).collect())
    };
    check_column("DataFusion", folder.path(), &engine, describe, |from, to, exists| {
        let (verb, link) = if exists { ("INSERT INTO", "") } else { ("CREATE TABLE", "AS") };
        engine.sql(&format!("{verb} {} {link} SELECT * FROM {}", to.name, from.name)).map(drop)
    })
}

#[test]
fn polars_has_the_documented_types() -> Result<()> {
    let scan = |table: &Location| scan_paimon(table.folder(), ScanArgs::default());
    let describe = |table: &Location| {
        Ok(scan(table)?.collect()?.dtypes().iter().map(|dtype| format!("{dtype:?}")).collect())
    };
    check_column("Rust Polars", tempfile::tempdir()?.path(), &Polars, describe, |from, to, _| {
        Ok(write_paimon(to.folder(), scan(from)?, WriteArgs::default()).map(drop)?)
    })
}

#[test]
fn python_has_the_documented_types() -> Result<()> {
    let python = PythonPolars::start()?;
    let (dtypes, arrow_types) = ("ROWS.schema.values()", "ROWS.schema.types");
    for (heading, rows, types) in [
        ("Python's Polars", "scan_paimon(PATH).collect()", dtypes),
        ("PyArrow", "Table(PATH).to_arrow()", arrow_types),
        (
            "PyArrow",
            "(context := __import__('datafusion').SessionContext())\
             .read_table(Table(PATH)).to_arrow_table()",
            arrow_types,
        ),
    ] {
        let path = |table: &Location| json!(table.folder()).to_string();
        let rows = |table: &Location| rows.replace("PATH", &path(table));
        let describe = |table: &Location| {
            let spelled = python.evaluate(&types.replace("ROWS", &rows(table)))?;
            let noise = [
                "time_unit=",
                ", time_zone=None",
                "time_zone=",
                "precision=",
                "scale=",
                "element: ",
            ];
            Ok(spelled
                .iter()
                .map(|name| noise.iter().fold(name.clone(), |n, cut| n.replace(cut, "")))
                .collect())
        };
        check_column(heading, tempfile::tempdir()?.path(), &python, describe, |from, to, _| {
            python.evaluate(&format!("[write_paimon({}, {})]", path(to), rows(from))).map(drop)
        })?;
    }
    Ok(())
}

#[test]
fn duckdb_has_the_documented_types() -> Result<()> {
    let engine = DuckDb::start()?;
    let scan = |table: &Location| format!("FROM paimon_scan('{}')", table.folder().display());
    let describe = |table: &Location| {
        let query = format!(".mode list\nSELECT column_type FROM (DESCRIBE {})", scan(table));
        Ok(engine.output_of(&query)?.lines().map(str::to_owned).collect())
    };
    check_column("DuckDB", tempfile::tempdir()?.path(), &engine, describe, |from, to, _| {
        engine.execute(&format!(
            "COPY ({}) TO '{}' (FORMAT paimon)",
            scan(from),
            to.folder().display()
        ))
    })
}

#[test]
fn duckdbs_other_types_keep_their_values() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let session = Session::in_folder(folder.path());
    for (at, (written, created)) in
        documented("Written").into_iter().zip(documented("Creates")).enumerate()
    {
        let value = match written {
            "UTINYINT" => u8::MAX.to_string(),
            "USMALLINT" => u16::MAX.to_string(),
            "UINTEGER" => u32::MAX.to_string(),
            "UBIGINT" => u64::MAX.to_string(),
            "HUGEINT" => format!("-{}", "9".repeat(38)),
            "UUID" => "f81d4fae-7dec-11d0-a765-00a0c91e6bf6".into(),
            "TIME_NS" => "23:59:59.999".into(),
            "TIMESTAMP_S" => "1969-12-31 23:59:59".into(),
            "INTEGER[2]" => "[1, NULL]".into(),
            _ => "b".into(),
        };
        session.execute(&format!(
            "COPY (SELECT '{value}'::{written} AS c) TO 't{at}' (FORMAT paimon)"
        ));
        assert_eq!(stored_types(&folder.path().join(format!("t{at}")))?, [kind(created)?]);
        assert_eq!(
            session.run(&format!("SELECT c::TEXT = '{value}' FROM paimon_scan('t{at}')")),
            "true"
        );
    }
    Ok(())
}

#[test]
fn what_paimon_cannot_hold_is_an_error() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let session = Session::in_folder(folder.path());
    for (value, reason) in [
        ("INTERVAL 1 DAY", "no type for INTERVAL"),
        ("[{t: '12:00:00+02'::TIMETZ}]", "no type for TIME WITH TIME ZONE"),
        ("1::UHUGEINT", "no type for UHUGEINT"),
        ("1::BIGNUM", "no type for BIGNUM"),
        ("'101'::BIT", "no type for BIT"),
        ("union_value(n := 1)", "no type for UNION"),
        ("1::VARIANT", "no type for VARIANT"),
        ("'POINT(1 2)'::GEOMETRY", "no type for GEOMETRY"),
        ("170141183460469231731687303715884105727::HUGEINT", "does not fit DECIMAL(38, 0)"),
        ("TIME '12:00:00.0001'", "does not fit TIME(3)"),
        ("TIME '24:00:00'", "does not fit TIME(3)"),
        ("DATE 'infinity'", "infinite"),
        ("[TIMESTAMP '-infinity']", "infinite"),
        ("MAP {1: {t: TIMESTAMPTZ 'infinity'}}", "infinite"),
    ] {
        let copy = format!("COPY (SELECT {value} AS c) TO 't' (FORMAT paimon)");
        session.refuses(&copy, reason);
        session.refuses(&copy, "column `c`");
    }
    assert!(!folder.path().join("t").exists());

    let pairs = created_by_java(folder.path(), "pairs", &["ARRAY<ROW<key STRING, value INT>>"])?;
    let repeated = Value::parse(&json!([["a", 1], ["a", 2]]), &kind("MAP<STRING, INT>")?)?;
    JAVA.apply(&pairs, &insert([vec![repeated]]))?;
    let map = created_by_java(folder.path(), "maps", &["MAP<STRING, INT>"])?.folder();
    let too_fine = Scalar::new(DataType::Time, AnyValue::Time(1));
    let column = |value: Scalar| DataFrame::empty().lazy().select([lit(value).alias("c0")]);
    for (target, frame, reason) in [
        (map, scan_paimon(pairs.folder(), ScanArgs::default())?, "the key 'a' twice"),
        (folder.path().join("t"), column(too_fine), "does not fit TIME(3)"),
    ] {
        let error = write_paimon(target, frame, WriteArgs::default()).unwrap_err().to_string();
        assert!(error.contains(reason) && error.contains("column `c0`"), "{error}");
    }
    Ok(())
}

#[test]
fn what_an_engine_cannot_hold_is_an_error() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (datafusion, duckdb) = (DataFusion::open(folder.path())?, DuckDb::start()?);
    let holding = |name: &str, time: &str| {
        let table = created_by_java(folder.path(), name, &["TIMESTAMP(9)"])?;
        JAVA.apply(&table, &insert([vec![Value::parse(&json!(time), &kind("TIMESTAMP(9)")?)?]]))?;
        anyhow::Ok(table)
    };
    let (far, last) =
        (holding("far", "2300-01-01 00:00:00")?, holding("edge", "2262-04-11 23:47:16.854775807")?);
    let cases: [(&dyn Reader, _, _); 4] = [
        (&datafusion, &far, "1677 to 2262"),
        (&Polars, &far, "1677 to 2262"),
        (&duckdb, &far, "1677 to 2262"),
        (&duckdb, &last, "beyond those that DuckDB holds"),
    ];
    for (engine, table, reason) in cases {
        let error = format!("{:#}", engine.read(table, &Query::default()).unwrap_err());
        assert!(error.contains(reason) && error.contains("column `c0`"), "{error}");
    }
    Ok(())
}
