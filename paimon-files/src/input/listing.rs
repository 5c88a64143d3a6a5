//! The files that a folder or a pattern stands for.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use paimon_core::{Error, ErrorKind, Result};
use walkdir::WalkDir;

use crate::text::io_error;
use crate::{in_file, invalid};

/// A file, or the files at any depth in a folder, in the order of their names.
///
/// As in Hive and Spark, a folder's empty files and names that start with `.` or `_` are no data.
pub fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    let files = match path.metadata().map_err(|error| in_file(io_error(error), path))?.is_dir() {
        true => below(path, |_| true, |_| true),
        false => Ok(vec![path.to_owned()]),
    };
    at_least_one(files, path)
}

/// As [`files_at`], but a name that does not exist can have `*`, `?` and `[`. Folders such as `dt=a`
/// need not be in the pattern.
pub fn files_matching(pattern: &str) -> Result<Vec<PathBuf>> {
    let path = Path::new(pattern);
    let is_wild = |part: &&OsStr| part.to_string_lossy().contains(['*', '?', '[']);
    let Some(first) = path.iter().position(|part| is_wild(&part)).filter(|_| !path.exists()) else {
        return files_at(path);
    };
    let base = PathBuf::from_iter(path.iter().take(first));
    let rest = PathBuf::from_iter(path.iter().skip(first));
    let (depth, is_deep) = (rest.iter().count(), pattern.contains("**"));
    let rest = Pattern::new(&rest.to_string_lossy());
    let rest = rest.map_err(|error| in_file(invalid(error.to_string()), path))?;
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let without_partitions = |inner: &Path| {
        let folders = inner.parent().into_iter().flatten().filter(|name| !is_partition(name));
        PathBuf::from_iter(folders.chain(inner.file_name()))
    };
    // A folder that matches stands for all that is in it.
    let is_wanted = |inner: &Path| {
        let is_match = |name: &Path| rest.matches_path_with(name, options);
        let mut names = inner.ancestors().filter(|name| name.file_name().is_some());
        names.any(|name| is_match(name) || is_match(&without_partitions(name)))
    };
    let may_hold = |folder: &Path| {
        is_deep
            || folder.iter().filter(|name| !is_partition(name)).count() < depth
            || is_wanted(folder)
    };
    at_least_one(below(&base, may_hold, is_wanted), path)
}

fn is_partition(name: &OsStr) -> bool {
    name.as_encoded_bytes().contains(&b'=')
}

/// `enters` gets the paths of folders, and `is_wanted` those of files, both from `base` on.
fn below(
    base: &Path,
    enters: impl Fn(&Path) -> bool,
    is_wanted: impl Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>> {
    let root = Path::new(".").join(base);
    let inner = |path: &Path| path.strip_prefix(&root).unwrap_or(path).to_owned();
    let walk = WalkDir::new(&root).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    let walk = walk.filter_entry(|entry| {
        let (name, is_folder) = (entry.file_name(), entry.file_type().is_dir());
        let is_hidden = matches!(name.as_encoded_bytes(), [b'.' | b'_', ..]);
        (!is_hidden || is_folder && is_partition(name))
            && (!is_folder || enters(&inner(entry.path())))
    });
    let mut files = Vec::new();
    for entry in walk {
        let path = match entry {
            Ok(entry) => entry.into_path(),
            // A broken link matters only if it is asked for.
            Err(error)
                if error.path().is_some_and(|path| !path.is_dir() && !is_wanted(&inner(path))) =>
            {
                continue;
            }
            Err(error) => return Err(Error::new(ErrorKind::Storage, error.to_string())),
        };
        if is_wanted(&inner(&path))
            && path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
        {
            files.push(base.join(inner(&path)));
        }
    }
    Ok(files)
}

fn at_least_one(files: Result<Vec<PathBuf>>, path: &Path) -> Result<Vec<PathBuf>> {
    match files.map_err(|error| in_file(error, path))? {
        none if none.is_empty() => {
            Err(in_file(Error::new(ErrorKind::NotFound, "no file with data has such a name"), path))
        }
        files => Ok(files),
    }
}
