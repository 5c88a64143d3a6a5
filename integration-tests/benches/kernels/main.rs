//! The inner loops of writing, merging and decoding: `cargo bench --workspace --bench kernels`.

mod decoders;

use std::hint::black_box;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array, StringViewArray};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use paimon_core::internals::kernels::{hash_rows, sort_order, survivors};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::index::sample;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROWS: usize = 1 << 18;

/// Turns key numbers into key columns that sort as the numbers do.
type KeyShape = fn(&[usize]) -> Vec<ArrayRef>;

const SHAPES: [(&str, KeyShape); 3] =
    [("bigint", bigint), ("string", string), ("composite", composite)];

fn bigint(keys: &[usize]) -> Vec<ArrayRef> {
    vec![Arc::new(Int64Array::from_iter_values(keys.iter().map(|&key| key as i64)))]
}

/// 36 characters, spread evenly like UUIDs.
fn string(keys: &[usize]) -> Vec<ArrayRef> {
    let step = u128::MAX / (2 * ROWS as u128) - 1;
    let text = keys.iter().map(|&key| format!("{:032x}-key", key as u128 * step));
    vec![Arc::new(StringViewArray::from_iter_values(text))]
}

fn composite(keys: &[usize]) -> Vec<ArrayRef> {
    let tenants = keys.iter().map(|key| format!("tenant-{:04}", key / 4096));
    let numbers = keys.iter().map(|key| (key % 4096) as i32);
    vec![
        Arc::new(StringViewArray::from_iter_values(tenants)),
        Arc::new(Int32Array::from_iter_values(numbers)),
    ]
}

/// `count` distinct keys in random order, from a quarter more than [`ROWS`].
fn random_keys(count: usize, seed: u64) -> Vec<usize> {
    sample(&mut StdRng::seed_from_u64(seed), ROWS + ROWS / 4, count).into_vec()
}

fn hash(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("hash");
    group.throughput(Throughput::Elements(ROWS as u64));
    for (name, shape) in SHAPES {
        let keys = shape(&random_keys(ROWS, 0));
        group.bench_function(name, |bencher| bencher.iter(|| hash_rows(black_box(&keys)).unwrap()));
    }
}

fn sort(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("sort");
    group.throughput(Throughput::Elements(ROWS as u64));
    for (name, shape) in SHAPES {
        let keys = shape(&random_keys(ROWS, 0));
        group
            .bench_function(name, |bencher| bencher.iter(|| sort_order(black_box(&keys)).unwrap()));
    }
}

fn merge(criterion: &mut Criterion) {
    let histories = [
        ("ten upserts", [vec![ROWS], vec![ROWS / 20; 10]].concat()),
        ("one small upsert", vec![ROWS, 100]),
        ("equal runs", vec![ROWS / 4; 4]),
    ];
    let mut group = criterion.benchmark_group("merge");
    for (history, sizes) in histories {
        group.throughput(Throughput::Elements(sizes.iter().sum::<usize>() as u64));
        for (name, shape) in SHAPES {
            let run = |(seed, &size)| {
                let mut keys = random_keys(size, seed);
                keys.sort_unstable();
                shape(&keys)
            };
            let runs: Vec<_> = (0..).zip(&sizes).map(run).collect();
            group.bench_function(format!("{name}, {history}"), |bencher| {
                bencher.iter(|| survivors(black_box(&runs)).unwrap())
            });
        }
    }
}

fn decode(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    for decoders::Race { name, own, library } in decoders::races(folder.path(), "zstd") {
        assert_eq!(own(), library());
        let mut group = criterion.benchmark_group(format!("decode {name}"));
        group.bench_function("own", |bencher| bencher.iter(&own));
        group.bench_function("library", |bencher| bencher.iter(&library));
    }
}

criterion_group!(kernels, hash, sort, merge, decode);
criterion_main!(kernels);
