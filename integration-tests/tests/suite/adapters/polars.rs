//! `scan_paimon`.

use paimon_polars::{ScanArgs, WriteArgs, scan_paimon, write_paimon};
use polars::prelude::*;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::fixtures::{Fixture, NESTED_ROWS, SCALARS, integers};

fn scan(fixture: &Fixture) -> LazyFrame {
    scan_paimon(fixture.folder(), ScanArgs::default()).unwrap()
}

fn ids(frame: LazyFrame) -> PolarsResult<Vec<i32>> {
    Ok(frame.collect()?.column("id")?.i32()?.iter().flatten().collect())
}

fn sorted_ids(frame: LazyFrame) -> PolarsResult<Vec<i32>> {
    ids(frame.sort(["id"], SortMultipleOptions::default()))
}

#[test]
fn pushed_predicates_keep_the_rows_that_polars_keeps() {
    for keyed in [false, true] {
        let fixture = Fixture::scalars(keyed);
        let all = scan(&fixture).collect().unwrap();
        assert_eq!(all.height(), if keyed { 45 } else { 60 });
        let mut random = StdRng::seed_from_u64(keyed.into());
        let mut selective = 0;
        for _ in 0..250 {
            let predicate = random_predicate(&mut random, &all, 2);
            // Polars refuses some mixtures of types.
            let Ok(expected) = sorted_ids(all.clone().lazy().filter(predicate.clone())) else {
                continue;
            };
            let pushed = sorted_ids(scan(&fixture).filter(predicate.clone()).select([col("id")]));
            assert_eq!(
                pushed.map_err(|error| error.to_string()).as_ref(),
                Ok(&expected),
                "{predicate}"
            );
            selective += usize::from(!expected.is_empty() && expected.len() < all.height());
        }
        assert!(selective > 125, "only {selective} predicates told rows apart");
    }
}

fn random_predicate(random: &mut StdRng, rows: &DataFrame, depth: u32) -> Expr {
    if depth > 0 && random.random_bool(0.4) {
        let left = random_predicate(random, rows, depth - 1);
        return match random.random_range(0..3) {
            0 => left.and(random_predicate(random, rows, depth - 1)),
            1 => left.or(random_predicate(random, rows, depth - 1)),
            _ => left.not(),
        };
    }
    let name = SCALARS.choose(random).unwrap().0;
    let kin: &[&str] = match name {
        "tiny" | "number" | "big" | "single" | "real" => {
            &["tiny", "number", "big", "single", "real"]
        }
        "price" | "wide" => &["price", "wide", "tiny"],
        "millis" | "micros" | "nanos" => &["millis", "micros", "nanos", "day"],
        _ => &[name],
    };
    let source = if random.random_bool(0.6) { name } else { kin.choose(random).unwrap() };
    let values = rows.column(source).unwrap().as_materialized_series();
    let mut value = || {
        let value = values.get(random.random_range(0..values.len())).unwrap();
        lit(Scalar::new(values.dtype().clone(), value.into_static()))
    };
    let (column, a, b) = (col(name), value(), value());
    let list = values.slice(random.random_range(0..40), random.random_range(0..4));
    let intervals =
        [ClosedInterval::Both, ClosedInterval::Left, ClosedInterval::Right, ClosedInterval::None];
    match random.random_range(0..14) {
        0 => column.eq(a),
        1 => column.neq(a),
        2 => column.lt(a),
        3 => column.gt_eq(a),
        4 => a.lt(column),
        5 => a.gt_eq(column),
        6 => column.is_null(),
        7 => column.is_not_null(),
        8 => column.is_between(a, b, *intervals.choose(random).unwrap()),
        9 | 10 => column.is_in(lit(Scalar::new_list(list)), random.random_bool(0.2)),
        11 => column.eq_missing(a),
        12 => col("word")
            .str()
            .starts_with(lit(*["", "a", "a longer text than s", "é"].choose(random).unwrap())),
        _ => [
            col("flag"),
            col("single").eq(lit(0.1)),
            col("tiny").lt(lit(1_000)),
            col("number").gt(lit(4.5)),
        ]
        .choose(random)
        .unwrap()
        .clone(),
    }
}

#[test]
fn predicates_leave_other_files_unread() {
    let fixture = Fixture::three_partitions();
    fixture.damage(0);
    fixture.damage(2);
    let error = ids(scan(&fixture)).unwrap_err().to_string();
    assert!(error.contains(".parquet"), "{error}");

    let list = || Series::new("".into(), [11, 12]);
    for (predicate, expected) in [
        (col("part").eq(lit(1)), (10..20).collect()),
        (col("id").eq(lit(12)), vec![12]),
        (lit(12_i64).eq(col("id")), vec![12]),
        (col("id").is_between(lit(17), lit(20), ClosedInterval::Left), vec![17, 18, 19]),
        (col("id").is_in(lit(list()).implode(true), false), vec![11, 12]),
        (col("id").is_in(lit(Scalar::new_list(list())), false), vec![11, 12]),
        (col("id").eq(lit(11)).or(col("id").eq(lit(13))), vec![11, 13]),
        (col("part").neq(lit(1)).not().and((col("id") % lit(5)).eq(lit(0))), vec![10, 15]),
        (col("word").is_null(), vec![15]),
        (col("word").str().starts_with(lit("w12")).and(col("id").gt(lit(9))), vec![12]),
    ] {
        let found =
            ids(scan(&fixture).filter(predicate.clone())).map_err(|error| error.to_string());
        assert_eq!(found, Ok(expected), "{predicate}");
    }
}

#[test]
fn a_limit_leaves_later_files_unread_and_comes_before_a_later_filter() {
    let fixture = Fixture::three_partitions();
    fixture.damage(2);
    assert_eq!(ids(scan(&fixture).limit(12)).unwrap(), Vec::from_iter(0..12));
    assert_eq!(ids(scan(&fixture).limit(0)).unwrap(), [0; 0]);
    assert_eq!(ids(scan(&fixture).limit(5).filter(col("id").gt(lit(2)))).unwrap(), [3, 4]);
    assert_eq!(ids(scan(&fixture).filter(col("part").eq(lit(1))).limit(2)).unwrap(), [10, 11]);
}

#[test]
fn sort_then_head_gives_the_top_rows() {
    let fixture = Fixture::three_partitions();
    let descending = || SortMultipleOptions::default().with_order_descending(true);
    assert_eq!(ids(scan(&fixture).sort(["id"], descending()).limit(3)).unwrap(), [29, 28, 27]);
    let filtered = scan(&fixture).filter(col("part").lt(lit(2)));
    assert_eq!(ids(filtered.sort(["id"], descending()).limit(2)).unwrap(), [19, 18]);
}

#[test]
fn columns_come_in_the_order_asked_for() {
    let fixture = Fixture::three_partitions();
    let frame = scan(&fixture).filter(col("id").eq(lit(21))).select([col("part"), col("word")]);
    assert_eq!(frame.collect().unwrap(), df!("part" => [2], "word" => ["w21"]).unwrap());
    let count = scan(&fixture).select([len().cast(DataType::Int32).alias("id")]);
    assert_eq!(ids(count).unwrap(), [30]);
}

#[test]
fn an_empty_result_keeps_its_types() {
    let fixture = Fixture::nested();
    let mut frame = scan(&fixture).filter(col("id").lt(lit(0)));
    let schema = frame.collect_schema().unwrap();
    let empty = frame.collect().unwrap();
    assert_eq!((empty.height(), empty.schema()), (0, &schema));
}

#[test]
fn an_append_table_keeps_its_order_across_threads() {
    let fixture = Fixture::counting(8, 20_000);
    assert!(ids(scan(&fixture)).unwrap().into_iter().eq(0..160_000));
    let residual = scan(&fixture).filter((col("id") % lit(1_000)).eq(lit(0)));
    assert!(ids(residual).unwrap().into_iter().eq((0..160_000).step_by(1_000)));
}

#[test]
fn nested_values_arrive_whole() {
    let fixture = Fixture::nested();
    let frame = scan(&fixture).collect().unwrap();
    let pair = DataType::Struct(vec![
        Field::new("key".into(), DataType::String),
        Field::new("value".into(), DataType::Int32),
    ]);
    assert_eq!(frame.schema().get("pairs"), Some(&DataType::List(pair.into())));
    assert_eq!(frame.height(), NESTED_ROWS as usize);
    for id in 0..NESTED_ROWS {
        let text = |column| frame.column(column).unwrap().get(id as usize).unwrap().to_string();
        let unless =
            |divisor: i32, text: String| if id % divisor == 0 { "null".into() } else { text };
        assert_eq!(text("items"), unless(5, format!("{:?}", vec![id; id as usize % 3])));
        assert_eq!(text("pairs"), unless(7, format!("[{{\"k{id}\",{id}}}]")));
        let clock = AnyValue::Time(i64::from(id) * 1_000_000);
        assert_eq!(text("detail"), unless(11, format!("{{{clock},{}}}", id % 2 == 0)));
    }
}

#[test]
fn each_collect_reads_the_latest_snapshot_unless_told_otherwise() {
    let fixture = Fixture::counting(1, 2);
    let latest = scan_paimon(&fixture.table, ScanArgs::default()).unwrap();
    let args = ScanArgs::default().with_table_option("scan.snapshot-id", "1");
    let first = scan_paimon(fixture.folder(), args).unwrap();
    fixture.commit(vec![("id", integers([2]))]);
    assert_eq!((ids(latest).unwrap(), ids(first).unwrap()), (vec![0, 1, 2], vec![0, 1]));
}

#[test]
fn mistakes_are_named() {
    let fixture = Fixture::counting(1, 2);
    let message = |frame: PolarsResult<LazyFrame>| frame.and_then(ids).unwrap_err().to_string();
    let missing = message(scan_paimon(
        fixture.warehouse.path().join("default.db/absent"),
        ScanArgs::default(),
    ));
    assert!(missing.contains("absent"), "{missing}");
    let args = ScanArgs::default().with_storage_option("s3.secret-key", "hush");
    assert!(!format!("{args:?}").contains("hush"));
    let unused = message(scan_paimon(&fixture.table, args));
    assert!(unused.contains("storage_options"), "{unused}");
}

/// Polars runs the inputs of a union or join on its own threads, which the scan then occupies.
#[test]
fn more_scans_than_cores_run_at_once() {
    let fixture = Fixture::three_partitions();
    let parts: Vec<_> =
        (0..30).map(|id| scan(&fixture).filter((col("id") % lit(30)).eq(lit(id)))).collect();
    assert_eq!(ids(concat(parts, UnionArgs::default()).unwrap()).unwrap(), Vec::from_iter(0..30));
}

#[test]
fn works_inside_tokio() {
    use tokio::runtime::Builder;
    let fixture = Fixture::three_partitions();
    let frame = || scan(&fixture).filter((col("id") % lit(20)).eq(lit(1)));
    let runtime = Builder::new_multi_thread().build().unwrap();
    assert_eq!(runtime.block_on(async { ids(frame()) }).unwrap(), [1, 21]);

    // On this runtime's own thread, Polars collects no frame of any kind.
    let collected = Builder::new_current_thread().build().unwrap().block_on(async {
        let frame = frame();
        tokio::task::spawn_blocking(|| ids(frame)).await
    });
    assert_eq!(collected.unwrap().unwrap(), [1, 21]);
}

#[test]
fn the_scans_of_one_collect_share_a_snapshot_across_a_commit() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t");
    let store = {
        let path = path.clone();
        move |id: i32| {
            write_paimon(&path, df!("id" => [id])?, WriteArgs::default().with_overwrite())
        }
    };
    store(0).unwrap();
    let open = || scan_paimon(&path, ScanArgs::default()).unwrap();
    let commit_after =
        move |rows: DataFrame| store(rows.column("id")?.i32()?.get(0).unwrap() + 1).map(|_| rows);
    let (first, mut inspected, mut commits) = (open(), open(), 0);
    inspected.collect_schema().unwrap();
    for second in [first.clone(), open()] {
        let parts = [
            first.clone().map(commit_after.clone(), OptFlags::empty(), None, None),
            second.filter(col("id").gt_eq(lit(0))),
        ];
        let mut query = concat(parts, UnionArgs { parallel: false, ..Default::default() }).unwrap();
        for _ in 0..3 {
            assert_eq!(ids(query.clone()).unwrap(), [commits, commits]);
            commits += 1;
            assert_eq!(ids(inspected.clone().without_optimizations()).unwrap(), [commits]);
            query.collect_schema().unwrap();
        }
    }
}
