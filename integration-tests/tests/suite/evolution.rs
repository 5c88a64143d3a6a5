//! Of the changes to columns that Java allows, this project allows those that keep every value.
//! Both read old files alike afterwards.

use anyhow::Result;
use integration_tests::engines::{DataFusion, DuckDb, Polars, Reader, Writer};
use integration_tests::{Action, Definition, Location, Query, difference};

use crate::JAVA;

const TARGETS: [&str; 21] = [
    "BOOLEAN",
    "TINYINT",
    "SMALLINT",
    "INT",
    "BIGINT",
    "FLOAT",
    "DOUBLE",
    "DECIMAL(4, 1)",
    "DECIMAL(30, 6)",
    "CHAR(6)",
    "VARCHAR(2)",
    "STRING",
    "BINARY(4)",
    "VARBINARY(2)",
    "DATE",
    "TIME(0)",
    "TIME(3)",
    "TIMESTAMP(0)",
    "TIMESTAMP(9)",
    "TIMESTAMP(3) WITH LOCAL TIME ZONE",
    "ARRAY<INT>",
];

/// A type, and values of it as text.
const SOURCES: [(&str, &[&str]); 16] = [
    ("BOOLEAN", &["true", "false"]),
    ("SMALLINT", &["0", "-300", "999"]),
    ("BIGINT", &["-1", "5000000000", "16777217"]),
    ("FLOAT", &["0.1", "-2.75", "1e10"]),
    ("DOUBLE", &["0.15", "-300.7", "999.95", "1e19", "1e-5"]),
    ("DECIMAL(6, 2)", &["-0.05", "999.95", "300.99"]),
    ("DECIMAL(38, 10)", &["12345678901234567890123.456789015", "-0.1"]),
    ("STRING", &["1", "0"]),
    ("STRING", &["-12.55", "100.04"]),
    ("STRING", &["2024-02-29", "1969-12-31 23:59:58.123456"]),
    ("STRING", &["08:30:01.25", "23:00"]),
    ("CHAR(5)", &["héllo", "yes"]),
    ("VARBINARY(8)", &["a", "abcdefg"]),
    ("DATE", &["1969-12-31", "2024-02-29"]),
    ("TIME(3)", &["00:00:01.5", "23:59:59"]),
    ("TIMESTAMP(6)", &["1969-12-31 23:59:58.123456", "2040-02-29 10:00:00"]),
];

/// Where each reader disagrees with Java.
fn disagreements(table: &Location, readers: &[(&str, &dyn Reader)]) -> Result<Vec<String>> {
    let expected = JAVA.read(table, &Query::default())?;
    let mut faults = Vec::new();
    for (name, reader) in readers {
        let found = reader.read(table, &Query::default())?;
        faults.extend(
            difference(&expected, &found).map(|text| format!("{name}, {}: {text}", table.name)),
        );
    }
    Ok(faults)
}

#[test]
fn every_cast_is_read_as_in_java_and_allowed_unless_it_changes_a_value() -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let (sql, duckdb) = (DataFusion::open(warehouse.path())?, DuckDb::start()?);
    let mut faults = Vec::new();
    for (number, (source, values)) in SOURCES.into_iter().enumerate() {
        let table = |by: &str, types: &[&str]| {
            let columns: Vec<_> =
                types.iter().enumerate().map(|(n, t)| format!("c{n} {t}")).collect();
            Definition::new(&columns.join(", "))
                .map(|d| Location::new(warehouse.path(), &format!("{by}{number}"), d))
        };
        let types = [source; TARGETS.len()];
        // Java tries each change on `probe`, and makes those that it can read in `java`.
        for by in ["probe", "java", "ours"] {
            let row =
                |value: &&str| format!("({})", vec![format!("'{value}'"); types.len()].join(", "));
            let rows: Vec<_> = values.iter().map(row).collect();
            sql.apply(&table(by, &types)?, &Action::Create)?;
            sql.sql(&format!("INSERT INTO {by}{number} VALUES {}", rows.join(", ")))?;
        }
        let (probe, theirs) = (table("probe", &types)?, table("java", &types)?);
        let (mut our_types, mut java_types) = (types, types);
        for (column, target) in
            TARGETS.into_iter().enumerate().filter(|(_, target)| *target != source)
        {
            let ours = sql.sql(&format!("ALTER TABLE ours{number} MODIFY c{column} {target}"));
            let change = format!("type c{column} {target}");
            // Java finds out only on reading that a value has no cast.
            let java = (JAVA.upkeep(&probe, &change, &[]))
                .and_then(|_| JAVA.system_table(&probe, "", &[&format!("c{column}")]));
            if java.is_ok() {
                JAVA.upkeep(&theirs, &change, &[])?;
                java_types[column] = target;
            }
            match (ours, java) {
                (Ok(_), Ok(_)) => our_types[column] = target,
                (Err(error), Ok(_)) if error.to_string().contains("would become") => {}
                (Err(_), Err(_)) => {}
                (ours, java) => faults
                    .push(format!("{source} {values:?} to {target}: ours {ours:?}, Java {java:?}")),
            }
        }
        let readers: [(_, &dyn Reader); 3] =
            [("DataFusion", &sql), ("Polars", &Polars), ("DuckDB", &duckdb)];
        faults.extend(disagreements(&table("ours", &our_types)?, &readers)?);
        faults.extend(disagreements(&table("java", &java_types)?, &readers)?);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

const BEFORE: &str = "id INT, pt INT, seq INT, gone STRING, pos ROW<x INT, y INT>, \
                      path ARRAY<ROW<a INT>>, tally MAP<STRING, INT>";
const AFTER: &str = "ident INT, pt INT, pos ROW<east BIGINT, y STRING>, version INT, \
                     path ARRAY<ROW<a INT, b DOUBLE>>, tally MAP<STRING, STRING>, gone INT";

/// Each change for Java and in SQL, and whether it is allowed.
const CHANGES: [(&str, &str, bool); 22] = [
    ("rename id ident", "RENAME id TO ident", true),
    ("rename seq version", "RENAME COLUMN seq TO version", true),
    ("drop gone", "DROP COLUMN gone", true),
    ("add gone INT", "ADD COLUMNS (gone INT)", true),
    ("rename pos.x east", "RENAME COLUMN pos.x TO east", true),
    ("type pos.east BIGINT", "ALTER COLUMN pos.east TYPE BIGINT", true),
    ("drop pos.y", "DROP (pos.y)", true),
    ("add pos.y STRING", "MODIFY pos ROW<east BIGINT, y STRING>", true),
    ("add path.element.b DOUBLE", "ADD COLUMN path.element.b DOUBLE", true),
    ("type tally.value STRING", "MODIFY tally MAP<STRING, STRING>", true),
    ("after version pos", "ALTER COLUMN version AFTER pos", true),
    ("drop ident", "DROP ident", false),
    ("drop pt", "DROP pt", false),
    ("drop version", "DROP version", false),
    ("drop absent", "DROP absent", false),
    ("rename pt day", "RENAME pt TO day", false),
    ("rename gone pos", "RENAME gone TO pos", false),
    ("type ident BIGINT", "MODIFY ident BIGINT", false),
    ("add must INT NOT NULL", "ADD must INT NOT NULL", false),
    ("add _VALUE_KIND INT", "ADD _VALUE_KIND INT", false),
    ("nullable ident true", "ALTER COLUMN ident DROP NOT NULL", false),
    ("nullable gone false", "MODIFY gone INT NOT NULL", false),
];

#[test]
fn a_table_evolves_alike_whoever_alters_it() -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let (sql, duckdb) = (DataFusion::open(warehouse.path())?, DuckDb::start()?);
    let readers: [(_, &dyn Reader); 3] =
        [("DataFusion", &sql), ("Polars", &Polars), ("DuckDB", &duckdb)];
    let mut outcomes = Vec::new();
    for (name, compactor) in [("java", &sql as &dyn Writer), ("ours", &*JAVA)] {
        let definition = Definition::new(BEFORE)?.key(&["id", "pt"]).partition(&["pt"]);
        let definition = definition
            .option("bucket", "2")
            .option("bucket-key", "id")
            .option("sequence.field", "seq");
        let table = Location::new(warehouse.path(), name, definition);
        JAVA.apply(&table, &Action::Create)?;
        let old = |id| format!("({id}, 0, 5, 'x', ROW(1, 2), ARRAY[ROW(3)], MAP['k', 4])");
        sql.sql(&format!("INSERT INTO {name} VALUES {}, {}, {}", old(1), old(2), old(3)))?;
        for (words, clause, is_allowed) in CHANGES {
            let outcome = match name {
                "java" => JAVA.upkeep(&table, words, &[]).map(drop),
                _ => sql.sql(&format!("ALTER TABLE ours {clause}")).map(drop),
            };
            assert_eq!(outcome.is_ok(), is_allowed, "{name}, {words}: {outcome:?}");
        }
        let new = |id, version| {
            format!(
                "({id}, 0, ROW(6000000000, 'y'), {version}, ARRAY[ROW(7, 0.5)], MAP['k', 'v'], 8)"
            )
        };
        sql.sql(&format!("INSERT INTO {name} VALUES {}, {}", new(1, 4), new(2, 6)))?;
        let table = Location::new(warehouse.path(), name, Definition::new(AFTER)?);
        for _ in 0..2 {
            assert_eq!(disagreements(&table, &readers)?, [""; 0]);
            outcomes.push(JAVA.read(&table, &Query::default())?);
            compactor.apply(&table, &Action::Compact(Default::default()))?;
        }
    }
    assert!(
        outcomes.iter().all(|rows| rows.len() == 3 && difference(&outcomes[0], rows).is_none())
    );
    Ok(())
}

#[test]
fn a_change_that_stored_values_rule_out_is_refused() -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let sql = DataFusion::open(warehouse.path())?;
    sql.sql(
        "CREATE TABLE t (a INT, b INT, d DATE) WITH ('alter-column-null-to-not-null.disabled' = 'false');
         INSERT INTO t VALUES (1, NULL, DATE '2024-01-01');
         ALTER TABLE t ADD c INT; ALTER TABLE t MODIFY (a INT NOT NULL, d STRING)",
    )?;
    for change in ["b INT NOT NULL", "c INT NOT NULL", "d DOUBLE"] {
        let error = sql.sql(&format!("ALTER TABLE t MODIFY {change}")).unwrap_err().to_string();
        assert!(error.contains("cannot change"), "{error}");
    }
    assert_eq!(sql.sql("SELECT * FROM t")?.len(), 1);
    Ok(())
}

#[test]
fn fixed_buckets_that_java_gave_a_key_without_the_partition_keep_working() -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let sql = DataFusion::open(warehouse.path())?;
    let definition = Definition::new("k INT, p INT")?.key(&["k"]).partition(&["p"]);
    let table = Location::new(warehouse.path(), "t", definition.option("bucket", "2"));
    JAVA.apply(&table, &Action::Create)?;
    sql.sql("ALTER TABLE t SET ('bucket' = '3'); INSERT INTO t VALUES (1, 1), (1, 2)")?;
    assert_eq!(disagreements(&table, &[("DataFusion", &sql)])?, [""; 0]);
    assert_eq!(sql.sql("ALTER TABLE t ADD v INT; SELECT * FROM t")?.len(), 2);
    Ok(())
}

#[test]
fn values_that_java_wrapped_can_be_restored() -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let sql = DataFusion::open(warehouse.path())?;
    sql.sql("CREATE TABLE t (a BIGINT); INSERT INTO t VALUES (5000000000)")?;
    let table = Location::new(warehouse.path(), "t", Definition::new("a INT")?);
    JAVA.upkeep(&table, "type a INT", &[])?;
    assert_eq!(sql.sql("SELECT * FROM t WHERE a = 705032704")?.len(), 1);
    sql.sql("ALTER TABLE t MODIFY a BIGINT")?;
    assert_eq!(sql.sql("SELECT * FROM t WHERE a = 5000000000")?.len(), 1);
    Ok(())
}
