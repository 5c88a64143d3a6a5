//! The same commands in one process, and on a scheduler with two executors that share its cores.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::{WRITE_ONLY, load, upserts};
use crate::data::{History, Shape, same_sums};
use crate::protocol::Operation;
use crate::report::Target;
use crate::session::{Expect, Session, Table};
use crate::worker::Contender::Ours;

const SUM: &str = "SELECT status, SUM(amount) FROM source.`default`.t GROUP BY status";
const COPY: &str = "INSERT INTO t SELECT * FROM source.`default`.t";
const STEPS: [&str; 3] = ["Sum by status", "Copying the table", "Full compaction"];

/// Ends with its owner.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub(super) fn run(session: &mut Session) -> Result<()> {
    let (_scheduler, greeting) = start(&["scheduler", "--port=0"])?;
    let url = greeting.split_whitespace().last().context("the scheduler gave no URL")?;
    let tasks = format!("--tasks={}", std::thread::available_parallelism()?.get().div_ceil(2));
    let executor = || start(&["executor", "--scheduler", url, &tasks]);
    let _executors = [executor()?, executor()?];

    let history = History::with_upserts(Shape::Orders, session.rows, 10);
    let (data, sums) = (session.dataset(history)?, history.sums());
    let loaded = |session: &mut Session| {
        let table = session.create(Ours, &Shape::Orders.create(&WRITE_ONLY))?;
        for write in [load(&data), upserts(&data, false)] {
            session.run(Ours, &table, &write, Expect::Nothing)?;
        }
        anyhow::Ok(table)
    };
    for _ in 0..session.rounds {
        let mut times = Vec::new();
        for flags in [&[][..], &["--cluster", url]] {
            let source = loaded(session)?;
            let copy = session.create(Ours, &Shape::Orders.create(&WRITE_ONLY))?;
            let attach = format!(
                "CREATE CATALOG source WITH ('type' = 'paimon', 'warehouse' = '{}');",
                source.folder().display()
            );
            let sql = |text| {
                timed(&copy, &["sql", "--format=csv", "-c", &(attach.clone() + text)], flags)
            };
            let ((summing, printed), (copying, _)) = (sql(SUM)?, sql(COPY)?);
            let (compacting, _) = timed(&source, &["compact", "--table=t"], flags)?;
            ensure!(same_sums(&sums_in(&printed)?, &sums), "wrong sums: {printed}");
            for table in [&source, &copy] {
                session.run(Ours, table, &Operation::Stream, Expect::Rows(data.merged))?;
            }
            times.push([summing, copying, compacting]);
        }
        for (step, (alone, spread)) in STEPS.iter().zip(times[0].into_iter().zip(times[1])) {
            let mut figure =
                |what, value| session.report.figure(format!("{step}: {what}"), value, Target::None);
            figure("seconds in one process", alone);
            figure("seconds on the cluster", spread);
            figure("cluster / one process", spread / alone);
        }
    }
    Ok(())
}

fn paimon() -> Result<Command> {
    Ok(Command::new(std::env::current_exe()?.with_file_name("paimon")))
}

/// Waits for the line by which it says that it runs.
fn start(arguments: &[&str]) -> Result<(Server, String)> {
    let mut server =
        Server(paimon()?.arg("cluster").args(arguments).stdout(Stdio::piped()).spawn()?);
    let mut greeting = String::new();
    BufReader::new(server.0.stdout.as_mut().context("no output")?).read_line(&mut greeting)?;
    Ok((server, greeting))
}

fn timed(table: &Table, arguments: &[&str], flags: &[&str]) -> Result<(f64, String)> {
    let start = Instant::now();
    let output =
        paimon()?.args(arguments).args(flags).arg("--warehouse").arg(table.folder()).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok((start.elapsed().as_secs_f64(), String::from_utf8(output.stdout)?))
}

fn sums_in(csv: &str) -> Result<BTreeMap<String, f64>> {
    let rows = csv.lines().skip(1).filter_map(|line| line.split_once(','));
    rows.map(|(status, sum)| Ok((status.to_owned(), sum.parse()?))).collect()
}
