//! Whether a small change costs what it changes, or what the table holds.

use anyhow::Result;

use super::Step;
use super::modelled::{DELETION_VECTORS, Modelled, repetitions};
use crate::data::{Change, Ids, Keys, Shape};
use crate::protocol::Way;
use crate::report::Target;
use crate::session::Session;
use crate::worker::Worker;

pub(super) const STEPS: &[Step] = &[Step::SmallUpserts, Step::SmallEdits];

/// Each with the old and the new keys of one commit.
const CHANGES: [(Step, &str, Way, usize, usize); 6] = [
    (Step::SmallUpserts, "100-row upsert", Way::Write, 90, 10),
    (Step::SmallUpserts, "100-row upsert by path", Way::WriteByPath, 90, 10),
    (Step::SmallEdits, "UPDATE of one row", Way::Update, 1, 0),
    (Step::SmallEdits, "DELETE of one row", Way::Delete, 1, 0),
    (Step::SmallEdits, "MERGE of an old key", Way::Merge, 1, 0),
    (Step::SmallEdits, "MERGE of a new key", Way::Merge, 0, 1),
];

/// A loaded table, with a running process of its own.
struct Subject {
    target: Modelled,
    worker: Worker,
    rows: u64,
    /// How many keys have been drawn, so that each commit has others.
    turn: u64,
}

/// A hundred times the rows. The large table's last bucket is nearly full, since a new key makes a
/// commit write that bucket's index again.
pub(super) fn by_rows(session: &mut Session) -> Result<()> {
    let sizes = [(session.rows / 25).max(100), session.rows * 398 / 100];
    for (kind, shape, options) in [
        ("Defaults", Shape::Narrow, &[][..]),
        ("Deletion vectors", Shape::Narrow, &DELETION_VECTORS),
        ("Lookup changelog", Shape::Narrow, &[("changelog-producer", "lookup")]),
        ("Cross-partition keys", Shape::CrossPartition, &[]),
    ] {
        let [small, large] = sizes.map(|rows| Subject::load(session, shape, options, rows));
        let mut subjects = [small?, large?];
        for _ in 0..session.rounds {
            for (step, change, way, old, new) in CHANGES {
                if session.wants(step) {
                    let [small, large] =
                        subjects.each_mut().map(|s| s.time(session, way, old, new));
                    let names = sizes.map(|rows| format!("{rows} rows"));
                    report(session, &format!("{kind}, {change}"), names, [small?, large?], 4.0);
                }
            }
        }
        subjects.iter().try_for_each(|subject| subject.target.check(session))?;
    }
    Ok(())
}

/// Ten times the columns.
pub(super) fn by_columns(session: &mut Session) -> Result<()> {
    let widths = if session.settings.dev { [4, 40] } else { [100, 1_000] };
    let [narrow, wide] = widths.map(|width| Subject::load(session, Shape::Wide(width), &[], 1_000));
    let mut subjects = [narrow?, wide?];
    for _ in 0..session.rounds {
        let [narrow, wide] = subjects.each_mut().map(|s| s.time(session, Way::Merge, 1, 0));
        let names = widths.map(|width| format!("{width} columns"));
        report(session, "MERGE of one row", names, [narrow?, wide?], 12.0);
    }
    subjects.iter().try_for_each(|subject| subject.target.check(session))
}

fn report(session: &mut Session, label: &str, names: [String; 2], seconds: [f64; 2], most: f64) {
    for (name, seconds) in names.iter().zip(seconds) {
        session.report.figure(format!("{label}: ms with {name}"), seconds * 1e3, Target::None);
    }
    session.report.figure(
        format!("{label}: growth"),
        seconds[1] / seconds[0],
        Target::AtMost(most),
    );
}

impl Subject {
    fn load(session: &Session, shape: Shape, options: &[(&str, &str)], rows: u64) -> Result<Self> {
        let mut target = Modelled::create(session, shape, options)?;
        target.load(session, Keys::even(rows))?;
        Ok(Self { target, worker: session.new_worker()?, rows, turn: 0 })
    }

    /// The median seconds of a commit.
    fn time(&mut self, session: &Session, way: Way, old: usize, new: usize) -> Result<f64> {
        let (warm_ups, timed) = repetitions(session);
        let changes = (0..warm_ups + timed).map(|_| {
            let sources = [(Keys::even(self.rows), old), (Keys::odd(self.rows), new)];
            let sources = sources.into_iter().flat_map(|(keys, n)| std::iter::repeat_n(keys, n));
            let ids: Vec<_> =
                sources.zip(self.turn..).map(|(keys, turn)| keys.draw(turn)).collect();
            self.turn += ids.len() as u64;
            Change { version: self.target.next_version(), ids: Ids::Listed(ids) }
        });
        let changes = changes.collect();
        Ok(self.target.commit(&mut self.worker, way, changes)?.median_after(warm_ups))
    }
}
