//! Sorted runs, sections, and the invariant of levels.

use std::cmp::Reverse;

use super::{TreeFile, total_size};
use crate::error::{Error, Result};

/// A bucket's sorted runs, newest first.
#[derive(Debug)]
pub(crate) struct Levels {
    pub runs: Vec<Run>,
    pub top_level: i32,
}

#[derive(Debug)]
pub(crate) struct Run {
    pub level: i32,
    pub files: Vec<TreeFile>,
}

impl Run {
    pub(crate) fn size(&self) -> u64 {
        total_size(&self.files)
    }
}

impl Levels {
    /// The top level is raised if files already sit above it.
    pub(crate) fn new(mut files: Vec<TreeFile>, top_level: i32) -> Self {
        files.sort_by_key(|file| (file.meta.level, Reverse(file.meta.max_sequence)));
        let top_level = files.last().map_or(top_level, |file| top_level.max(file.meta.level));
        let mut runs: Vec<Run> = Vec::new();
        for file in files {
            match runs.last_mut() {
                Some(run) if run.level > 0 && run.level == file.meta.level => run.files.push(file),
                _ => runs.push(Run { level: file.meta.level, files: vec![file] }),
            }
        }
        Self { runs, top_level }
    }

    pub(crate) fn level_0_runs(&self) -> usize {
        self.runs.iter().take_while(|run| run.level == 0).count()
    }

    /// Checks every pair of files, with none of the reader's shortcuts.
    pub(crate) fn check(&self) -> Result<()> {
        for run in &self.runs {
            for (index, file) in run.files.iter().enumerate() {
                let meta = &file.meta;
                if file.min_key > file.max_key || meta.min_sequence > meta.max_sequence {
                    return Err(Error::corrupt(format!(
                        "the bounds of {} are reversed",
                        meta.name
                    )));
                }
                if let Some(other) = run.files[..index].iter().find(|other| other.overlaps(file)) {
                    return Err(Error::corrupt(format!(
                        "{} and {} overlap in level {}",
                        meta.name, other.meta.name, run.level
                    )));
                }
            }
        }
        Ok(())
    }
}

/// Groups files so that no key is in two groups, in key order.
pub(crate) fn sections(mut files: Vec<TreeFile>) -> Vec<Vec<TreeFile>> {
    files.sort_by(|left, right| left.min_key.cmp(&right.min_key));
    let mut sections: Vec<Vec<TreeFile>> = Vec::new();
    let mut furthest = 0;
    for file in files {
        match sections.last_mut() {
            Some(section) if file.min_key <= section[furthest].max_key => {
                if file.max_key > section[furthest].max_key {
                    furthest = section.len();
                }
                section.push(file);
            }
            _ => {
                furthest = 0;
                sections.push(vec![file]);
            }
        }
    }
    sections
}

/// Whether two files may share a key without their sequence ranges saying which is newer.
pub(crate) fn needs_sequence_numbers(files: &[TreeFile]) -> bool {
    let mut files: Vec<_> = files.iter().collect();
    files.sort_by_key(|file| file.meta.min_sequence);
    files.iter().enumerate().any(|(index, file)| {
        let concurrent = |later: &&&TreeFile| later.meta.min_sequence <= file.meta.max_sequence;
        files[index + 1..].iter().take_while(concurrent).any(|later| later.overlaps(file))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lsm::test_file;

    #[test]
    fn a_wide_file_joins_the_files_that_it_spans() {
        let files = [(0, 10), (1, 2), (5, 6), (10, 12), (13, 13)];
        let found = sections(files.map(|keys| test_file(0, keys, (0, 0), 1)).to_vec());
        assert_eq!(found.iter().map(Vec::len).collect::<Vec<_>>(), [4, 1]);
    }

    #[test]
    fn sequence_numbers_matter_only_where_keys_and_numbers_both_overlap() {
        let old = test_file(5, (0, 10), (0, 50), 1);
        let with = |keys, sequences| [old.clone(), test_file(0, keys, sequences, 1)];
        assert!(!needs_sequence_numbers(&with((5, 6), (51, 60))));
        assert!(!needs_sequence_numbers(&with((11, 12), (10, 60))));
        assert!(needs_sequence_numbers(&with((10, 12), (50, 60))));
    }

    #[test]
    fn the_checker_finds_overlap_above_level_0() {
        let pair = |level| [(0, 5), (5, 9)].map(|keys| test_file(level, keys, (0, 0), 1)).to_vec();
        assert!(Levels::new(pair(0), 5).check().is_ok());
        assert!(Levels::new(pair(2), 5).check().unwrap_err().to_string().contains("level 2"));
    }
}
