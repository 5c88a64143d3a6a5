//! Chooses which small files of an append table to rewrite together.

use std::ops::Range;

use super::{TreeFile, total_size};

#[derive(Debug, Clone, Copy)]
pub(crate) struct AppendPolicy {
    pub target_size: u64,
    /// Fewer small files than this are left alone, unless they fill a whole file.
    pub min_files: usize,
    /// A file with a larger share of deleted rows is rewritten whatever its size.
    pub max_deleted_share: f64,
    /// Rewrite all that can be improved, as a user asked.
    pub is_full: bool,
    /// Only neighbours may be merged, so that rows stay in the order written.
    pub keeps_order: bool,
}

/// Groups of `files`, which come in the order written. Each group is rewritten as one stream.
pub(crate) fn pick_append_groups(files: &[TreeFile], policy: &AppendPolicy) -> Vec<Vec<TreeFile>> {
    let is_candidate = |file: &TreeFile| policy.is_small(file) || policy.is_stale(file);
    let stretches: Vec<Vec<TreeFile>> = if policy.keeps_order {
        files.split(|file| !is_candidate(file)).map(<[_]>::to_vec).collect()
    } else {
        vec![files.iter().filter(|file| is_candidate(file)).cloned().collect()]
    };
    let groups = |files: &Vec<TreeFile>| {
        policy.groups(files).into_iter().map(|span| files[span].to_vec()).collect::<Vec<_>>()
    };
    stretches.iter().flat_map(groups).collect()
}

impl AppendPolicy {
    fn is_small(&self, file: &TreeFile) -> bool {
        file.meta.size < self.target_size / 10 * 7
    }

    fn is_stale(&self, file: &TreeFile) -> bool {
        let allowed =
            if self.is_full { 0.0 } else { self.max_deleted_share * file.meta.rows as f64 };
        file.hidden_rows().is_none_or(|hidden| hidden as f64 > allowed)
    }

    fn groups(&self, files: &[TreeFile]) -> Vec<Range<usize>> {
        let mut groups = Vec::new();
        let (mut start, mut size) = (0, 0);
        for (index, file) in files.iter().enumerate() {
            size += file.meta.size;
            if size >= self.target_size {
                groups.push(start..index + 1);
                (start, size) = (index + 1, 0);
            }
        }
        // A file waits until the newer ones together are its size, so that no row is rewritten
        // more than a logarithmic number of times.
        let is_outsize = |start: usize| files[start].meta.size > total_size(&files[start + 1..]);
        let has_stale = files[start..].iter().any(|file| self.is_stale(file));
        while !self.is_full && !has_stale && start < files.len() && is_outsize(start) {
            start += 1;
        }
        if has_stale || files.len() - start >= if self.is_full { 2 } else { self.min_files.max(2) }
        {
            groups.push(start..files.len());
        }
        groups
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lsm::test_file;

    fn groups(sizes: &[u64], is_full: bool, keeps_order: bool) -> Vec<Vec<u64>> {
        let files: Vec<_> = sizes.iter().map(|size| test_file(0, (0, 0), (0, 0), *size)).collect();
        let policy = AppendPolicy {
            target_size: 100,
            min_files: 3,
            max_deleted_share: 0.2,
            is_full,
            keeps_order,
        };
        let sizes = |group: Vec<TreeFile>| group.iter().map(|file| file.meta.size).collect();
        pick_append_groups(&files, &policy).into_iter().map(sizes).collect()
    }

    #[test]
    fn small_files_are_grouped_toward_the_target() {
        assert_eq!(groups(&[60, 50, 1, 1], false, true), [vec![60, 50]]);
        assert_eq!(groups(&[40, 1, 1, 1], false, true), [vec![1, 1, 1]]);
        assert_eq!(groups(&[40, 1, 1, 1], true, true), [vec![40, 1, 1, 1]]);
    }

    #[test]
    fn a_large_file_parts_its_neighbours_only_where_order_is_kept() {
        assert!(groups(&[1, 1, 90, 1], false, true).is_empty());
        assert_eq!(groups(&[1, 1, 90, 1], false, false), [vec![1, 1, 1]]);
    }
}
