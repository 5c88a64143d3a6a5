//! Universal compaction: chooses which of the newest runs to merge.

use super::levels::Run;
use super::{Levels, TreeFile, total_size};

/// Files that are smaller on average are better off merged.
pub(crate) const RAISED_FILE_BYTES: u64 = 4 << 20;
/// How many times as large as the rest of level 0 the files must be to stay as they are.
const RAISED_RATIO: u64 = 4;

/// The newest `runs` runs are to become one at `output_level`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Pick {
    pub runs: usize,
    pub output_level: i32,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Universal {
    /// With fewer runs nothing is due.
    pub trigger: usize,
    /// How large the newer runs may grow, in percent of the oldest.
    pub max_amplification: u64,
    /// By how many percent a run may exceed all newer ones together and still join them.
    pub size_ratio: u64,
}

impl Pick {
    pub(crate) fn everything(levels: &Levels) -> Self {
        Self { runs: levels.runs.len(), output_level: levels.top_level }
    }

    /// Widens a choice of runs until its output has a level of its own above 0.
    fn placed(levels: &Levels, runs: usize) -> Self {
        let runs = runs.max(levels.level_0_runs());
        match levels.runs.get(runs).map(|next| next.level - 1) {
            None => Self::everything(levels),
            Some(0) => Self::placed(levels, runs + 1),
            Some(output_level) => Self { runs, output_level },
        }
    }
}

impl Universal {
    pub(crate) fn pick(&self, levels: &Levels) -> Option<Pick> {
        let (oldest, newer) = levels.runs.split_last()?;
        if levels.runs.len() < self.trigger || newer.is_empty() {
            return None;
        }
        let newer_size: u128 = newer.iter().map(size).sum();
        if newer_size * 100 > u128::from(self.max_amplification) * size(oldest) {
            return Some(Pick::everything(levels));
        }
        let surplus = levels.runs.len() - self.trigger;
        match self.grown(levels, 1) {
            1 if surplus == 0 => None,
            1 => Some(Pick::placed(levels, self.grown(levels, surplus + 1))),
            similar => Some(Pick::placed(levels, similar)),
        }
    }

    /// The oldest files of level 0 and a level for them, if they are one large run as they are.
    ///
    /// A pick takes all of level 0, so the first few changes would otherwise rewrite a whole load.
    pub(crate) fn pick_raise(&self, levels: &Levels) -> Option<(Vec<TreeFile>, i32)> {
        let (level_0, upper) = levels.runs.split_at(levels.level_0_runs());
        let level = upper.first().map_or(levels.top_level, |next| next.level - 1);
        let files = Vec::from_iter(level_0.iter().rev().flat_map(|run| &run.files));
        let joins = |(age, file): &(usize, &&TreeFile)| {
            !file.meta.may_hold_retractions() && !files[..*age].iter().any(|f| f.overlaps(file))
        };
        let mut count = files.iter().enumerate().take_while(joins).count();
        while total_size(files[..count].iter().copied()) < count as u64 * RAISED_FILE_BYTES {
            count -= 1;
        }
        let (raised, newer) = files.split_at(count);
        let last = raised.last()?.meta.max_sequence;
        let [raised_size, newer_size] = [raised, newer].map(|own| total_size(own.iter().copied()));
        let is_worth_it = level > 1
            && raised_size / RAISED_RATIO >= newer_size
            && newer.len() + upper.len() < self.trigger
            && newer.iter().all(|file| file.meta.min_sequence > last);
        is_worth_it.then(|| (raised.iter().copied().cloned().collect(), level))
    }

    /// Empties level 0 whether or not compaction is due.
    pub(crate) fn pick_level_0(&self, levels: &Levels) -> Option<Pick> {
        let runs = levels.level_0_runs();
        (runs > 0).then(|| Pick::placed(levels, self.grown(levels, runs)))
    }

    /// Adds to the newest `runs` each next run that is not much larger than all before it.
    fn grown(&self, levels: &Levels, mut runs: usize) -> usize {
        let mut total: u128 = levels.runs.iter().take(runs).map(size).sum();
        while let Some(next) = levels.runs.get(runs).map(size)
            && next * 100 <= total * u128::from(100 + self.size_ratio)
        {
            (total, runs) = (total + next, runs + 1);
        }
        runs
    }
}

fn size(run: &Run) -> u128 {
    run.size().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lsm::test_file;

    const DEFAULTS: Universal = Universal { trigger: 5, max_amplification: 200, size_ratio: 1 };

    /// Runs as (level, size), newest first.
    fn levels(runs: &[(i32, u64)]) -> Levels {
        let file = |(age, (level, size)): (usize, &(i32, u64))| {
            test_file(*level, (0, 9), (-(age as i64), -(age as i64)), *size)
        };
        Levels::new(runs.iter().enumerate().map(file).collect(), 5)
    }

    #[test]
    fn each_trigger_picks_its_runs() {
        let pick =
            |runs: &[(i32, u64)]| DEFAULTS.pick(&levels(runs)).map(|p| (p.runs, p.output_level));
        assert_eq!(pick(&[(0, 1), (0, 1), (0, 1), (0, 1)]), None);
        assert_eq!(pick(&[(0, 9), (0, 9), (0, 9), (0, 9), (5, 10)]), Some((5, 5)));
        assert_eq!(pick(&[(0, 1), (0, 1), (0, 1), (4, 50), (5, 900)]), Some((3, 3)));
        assert_eq!(pick(&[(0, 1), (2, 4), (3, 16), (4, 64), (5, 900)]), None);
        assert_eq!(pick(&[(0, 1), (0, 2), (2, 8), (3, 32), (4, 99), (5, 900)]), Some((2, 1)));
    }

    #[test]
    fn a_load_in_key_order_is_raised_and_not_rewritten() {
        // Files as (level, keys, megabytes), oldest first.
        let raise = |files: &[(i32, (i128, i128), u64)]| {
            let file = |(age, (level, keys, size)): (usize, &(i32, (i128, i128), u64))| {
                test_file(*level, *keys, (age as i64, age as i64), size << 20)
            };
            let levels = Levels::new(files.iter().enumerate().map(file).collect(), 5);
            DEFAULTS.pick_raise(&levels).map(|(files, level)| (files.len(), level))
        };
        let (load, change) = ([(0, (0, 4), 30), (0, (5, 9), 30)], (0, (0, 9), 1));
        assert_eq!(raise(&[&load[..], &[change; 3]].concat()), Some((2, 5)));
        assert_eq!(raise(&[&[(4, (0, 9), 900)], &load[..], &[change; 2]].concat()), Some((2, 3)));
        assert_eq!(raise(&[&[(2, (0, 9), 900)], &load[..], &[change; 2]].concat()), None);
        assert_eq!(raise(&[&load[..], &[change; 5]].concat()), None);
        assert_eq!(raise(&[(0, (0, 9), 30); 5]), None);
        assert_eq!(raise(&[0, 1, 2, 3, 4].map(|key| (0, (key, key), 1))), None);
    }

    #[test]
    fn output_never_lands_on_level_0() {
        let pick = DEFAULTS.pick_level_0(&levels(&[(0, 1), (1, 50), (3, 900)]));
        assert_eq!(pick, Some(Pick { runs: 2, output_level: 2 }));
    }
}
