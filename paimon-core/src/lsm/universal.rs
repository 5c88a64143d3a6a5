//! Universal compaction: chooses which of the newest runs to merge.

use super::Levels;
use super::levels::Run;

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
    fn output_never_lands_on_level_0() {
        let pick = DEFAULTS.pick_level_0(&levels(&[(0, 1), (1, 50), (3, 900)]));
        assert_eq!(pick, Some(Pick { runs: 2, output_level: 2 }));
    }
}
