//! An S3 server that is 20 ms away: round trips count there, not CPU.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::s3::S3;
use super::{WRITE_ONLY, load, upserts};
use crate::data::{History, Shape};
use crate::protocol::Operation;
use crate::proxy::{Exchange, longest_chain, most_at_once};
use crate::report::Target;
use crate::session::{Expect, Session};

const DELAY: Duration = Duration::from_millis(20);

/// What an operation asked of the server.
struct Traffic {
    seconds: f64,
    requests: Vec<Exchange>,
    with_opening: Vec<Exchange>,
}

pub(super) fn reads(session: &mut Session) -> Result<()> {
    let s3 = S3::start(DELAY)?;
    let data = session.dataset(History::with_upserts(Shape::Orders, session.rows / 5, 10))?;
    for step in [Shape::Orders.create(&WRITE_ONLY), load(&data), upserts(&data, false)] {
        session.run_alone(&s3.direct(), &step, Expect::Nothing)?;
    }
    let keys = data.history.sample_keys(1);
    let row = Expect::Rows(data.history.digest(|key| key as i64 == keys[0]));
    for _ in 0..session.rounds {
        let read = observe(session, &s3, &Operation::Lookup { keys: keys.clone() }, row)?;
        read.report(session, "Cold point read", Target::AtMost(8.0));
        let chain = one_after_another(&read.with_opening);
        session.report.figure("The same, with opening the table", chain, Target::None);

        let scan = observe(session, &s3, &Operation::Scan, Expect::Rows(data.merged))?;
        scan.report(session, "Cold merged scan", Target::None);
        scan.report_overlap(session, "Cold merged scan");
    }
    Ok(())
}

/// Five rows for each partition, of which one has a new key.
pub(super) fn upsert_into_partitions(session: &mut Session) -> Result<()> {
    let partitions = (session.rows / 2_500).max(4);
    let shape = Shape::Partitioned(partitions);
    let history = History { shape, rows: partitions * 20, upserts: 1, upsert_rows: partitions * 5 };
    let data = session.dataset(history)?;
    for _ in 0..session.rounds {
        let s3 = S3::start(DELAY)?;
        for step in [shape.create(&[]), load(&data)] {
            session.run_alone(&s3.direct(), &step, Expect::Nothing)?;
        }
        let upsert = observe(session, &s3, &upserts(&data, false), Expect::Nothing)?;
        session.run_alone(&s3.direct(), &Operation::Stream, Expect::Rows(data.merged))?;
        let label = format!("Upsert into {partitions} partitions");
        upsert.report(session, &label, Target::AtMost(partitions as f64 / 2.0));
        upsert.report_overlap(session, &label);
    }
    Ok(())
}

/// A new process has nothing cached.
fn observe(
    session: &Session,
    s3: &S3,
    operation: &Operation,
    expect: Expect<'_>,
) -> Result<Traffic> {
    let (table, mut worker, start) = (s3.through_proxy(), session.new_worker()?, Instant::now());
    table.run(&mut worker, &Operation::Open, Expect::Nothing)?;
    let opened = Instant::now();
    let seconds = table.run(&mut worker, operation, expect)?.total().seconds;
    let [requests, with_opening] = [opened, start].map(|since| s3.proxy.requests_since(since));
    Ok(Traffic { seconds, requests, with_opening })
}

impl Traffic {
    fn report(&self, session: &mut Session, label: &str, chain: Target) {
        for (what, value, target) in [
            ("ms", self.seconds * 1e3, Target::None),
            ("requests", self.requests.len() as f64, Target::None),
            ("requests one after another", one_after_another(&self.requests), chain),
        ] {
            session.report.figure(format!("{label}: {what}"), value, target);
        }
    }

    fn report_overlap(&self, session: &mut Session, label: &str) {
        let waiting = DELAY.as_secs_f64() * self.requests.len() as f64;
        let at_once = most_at_once(self.requests.iter().map(|request| request.span.clone()));
        for (what, value, target) in [
            ("time / (requests × 20 ms)", self.seconds / waiting, Target::AtMost(1.0)),
            ("most requests in flight", at_once as f64, Target::None),
        ] {
            session.report.figure(format!("{label}: {what}"), value, target);
        }
    }
}

fn one_after_another(requests: &[Exchange]) -> f64 {
    longest_chain(requests.iter().map(|request| request.span.clone()).collect()) as f64
}
