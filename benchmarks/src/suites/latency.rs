//! Reads from an S3 server that is 20 ms away: round trips count there, not CPU.

use std::collections::BTreeMap;
use std::env;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use paimon_core::{Identifier, Table, block_on, open_catalog};

use super::WRITE_ONLY;
use crate::data::{History, Shape};
use crate::native::table;
use crate::protocol::Answer;
use crate::proxy::{Proxy, longest_chain};
use crate::report::Target;
use crate::session::Session;

const DELAY: Duration = Duration::from_millis(20);

pub(super) fn run(session: &mut Session) -> Result<()> {
    let setting =
        |name| env::var(format!("PAIMON_TEST_S3_{name}")).context("xtask started no MinIO");
    let endpoint = setting("ENDPOINT")?;
    let proxy = Proxy::start(endpoint.trim_start_matches("http://").parse()?, DELAY)?;
    let warehouse = format!("s3://{}/bench-{}", setting("BUCKET")?, proxy.address.port());
    let mut options = BTreeMap::from([
        ("warehouse".to_owned(), warehouse),
        ("s3.endpoint".into(), endpoint),
        ("s3.access-key".into(), setting("ACCESS_KEY")?),
        ("s3.secret-key".into(), setting("SECRET_KEY")?),
        ("s3.region".into(), "us-east-1".into()),
    ]);

    let history = History::with_upserts(Shape::Orders, session.rows / 5, 10);
    let catalog = block_on(open_catalog(options.clone()))?;
    block_on(table::create(&*catalog, Shape::Orders.create(&WRITE_ONLY)))?;
    let commits = (0..=history.upserts).map(|commit| history.batches(commit).collect());
    let commits = commits.collect::<Result<Vec<_>>>()?;
    block_on(table::write(&open(&options)?, &commits, false))?;

    options.insert("s3.endpoint".into(), format!("http://{}", proxy.address));
    let keys = history.sample_keys(1);
    let (row, all) = (history.digest(|key| key as i64 == keys[0]), history.digest(|_| true));
    for _ in 0..session.rounds {
        // A new catalog has nothing cached.
        let observe = |read: &dyn Fn(&Table) -> Result<Answer>, model| {
            let start = Instant::now();
            let table = open(&options)?;
            let opened = Instant::now();
            let answer = read(&table)?;
            ensure!(answer.digest == Some(model), "wrong rows from S3");
            Ok((answer.seconds[0], proxy.requests_since(start), proxy.requests_since(opened)))
        };
        let mut figure = |label: &str, value, target| session.report.figure(label, value, target);

        let (seconds, with_opening, requests) = observe(&|t| table::lookup(t, &keys), row)?;
        figure("Cold point read: ms", seconds * 1e3, Target::None);
        figure("Cold point read: requests", requests.len() as f64, Target::None);
        figure(
            "Cold point read: requests one after another",
            longest_chain(requests) as f64,
            Target::AtMost(8.0),
        );
        figure(
            "The same, with opening the table",
            longest_chain(with_opening) as f64,
            Target::None,
        );

        let (seconds, _, requests) = observe(&table::scan, all)?;
        let waiting = DELAY.as_secs_f64() * requests.len() as f64;
        figure("Cold merged scan: ms", seconds * 1e3, Target::None);
        figure("Cold merged scan: requests", requests.len() as f64, Target::None);
        figure(
            "Cold merged scan: requests one after another",
            longest_chain(requests) as f64,
            Target::None,
        );
        figure(
            "Cold merged scan: time / (requests × 20 ms)",
            seconds / waiting,
            Target::AtMost(1.0),
        );
    }
    Ok(())
}

fn open(options: &BTreeMap<String, String>) -> Result<Table> {
    block_on(async {
        Ok(open_catalog(options.clone()).await?.table(&Identifier::new("default", "t")).await?)
    })
}
