//! Edits of tables with so many columns that their plans carry them packed.

use crate::Fixture;

const WIDTH: usize = 100;
const KINDS: [&str; 3] = [
    "'primary-key' = 'k', 'bucket' = '2'",
    "'bucket' = '-1'",
    "'deletion-vectors.enabled' = 'true'",
];

fn each(item: impl Fn(usize) -> String, separator: &str) -> String {
    Vec::from_iter((0..WIDTH).map(item)).join(separator)
}

/// As it is printed: the key, the text, and numbers that count up from `first`.
fn row(key: i32, text: &str, first: usize) -> String {
    format!("{key}|{text}|{}", each(|column| (first + column).to_string(), "|"))
}

/// `t` has the keys 1 to 3, and `u` has 2 to 4.
async fn tables(options: &str) -> Fixture {
    let columns = format!("k INT, s STRING NOT NULL, {}", each(|c| format!("c{c} INT"), ", "));
    let values = |text: &str, keys: [usize; 3], scale: usize| {
        let numbers = |key: usize| each(|column| (key * scale + column).to_string(), ", ");
        keys.map(|key| format!("({key}, '{text}', {})", numbers(key))).join(", ")
    };
    Fixture::new(&format!(
        "CREATE TABLE t ({columns}) WITH ({options}); INSERT INTO t VALUES {};
         CREATE TABLE u ({columns}); INSERT INTO u VALUES {}",
        values("old", [1, 2, 3], 1000),
        values("new", [2, 3, 4], 10_000),
    ))
    .await
}

#[tokio::test]
async fn every_column_keeps_its_place() {
    let (one, two, three) = (row(1, "old", 1000), row(2, "old", 2000), row(3, "old", 3000));
    let listed = each(|c| format!("c{c} = x.c{c}"), ", ");
    let computed = each(|c| format!("c{c} = t.c{c} + 5"), ", ");
    let cases = [
        (
            "MERGE INTO t USING u ON t.k = u.k WHEN MATCHED AND t.c7 > 3000 THEN UPDATE SET *
             WHEN MATCHED THEN UPDATE SET s = u.s WHEN NOT MATCHED THEN INSERT *
             WHEN NOT MATCHED BY SOURCE THEN DELETE"
                .to_owned(),
            vec![row(2, "new", 2000), row(3, "new", 30_000), row(4, "new", 40_000)],
        ),
        (
            format!(
                "MERGE INTO t USING (SELECT * FROM u WHERE k < 3) x ON t.k = x.k
                 WHEN MATCHED THEN UPDATE SET {listed}"
            ),
            vec![one.clone(), row(2, "old", 20_000), three.clone()],
        ),
        (
            format!("MERGE INTO t USING u ON t.k = u.k WHEN MATCHED THEN UPDATE SET {computed}"),
            vec![one.clone(), row(2, "old", 2005), row(3, "old", 3005)],
        ),
        (
            format!("UPDATE t SET {} WHERE k = 1", each(|c| format!("c{c} = {c}"), ", ")),
            vec![row(1, "old", 0), two.clone(), three.clone()],
        ),
        (
            "UPDATE t SET s = 'set' WHERE EXISTS (SELECT 1 FROM u WHERE u.c0 = t.c0 * 10 AND k = 3)"
                .to_owned(),
            vec![one.clone(), two.clone(), row(3, "set", 3000)],
        ),
        ("DELETE FROM t WHERE c99 = 2099".to_owned(), vec![one, three]),
    ];
    for options in KINDS {
        for (statement, expected) in &cases {
            let fixture = tables(options).await;
            fixture.session().run(statement).await.unwrap();
            assert_eq!(&fixture.run("SELECT * FROM t").await, expected, "{options}");
        }
    }
}

#[tokio::test]
async fn a_join_handles_only_the_columns_that_the_statement_names() {
    let fixture = tables(KINDS[0]).await;
    let merge = "EXPLAIN MERGE INTO t USING u ON t.k = u.k WHEN MATCHED THEN UPDATE SET *";
    let plan = crate::lines(&fixture.session().run(merge).await.unwrap()).join("\n");
    assert!(plan.contains("HashJoinExec") && !plan.contains("#50"), "{plan}");
}

#[tokio::test]
async fn a_misspelt_column_gets_a_suggestion() {
    let fixture = tables(KINDS[0]).await;
    let error = fixture.session().run("DELETE FROM t WHERE C42 = 1").await.unwrap_err();
    assert!(error.to_string().contains("`c42`"), "{error}");
}
