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
        true => below(path, |_| true),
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
    let may_hold =
        |folder: &Path| is_deep || folder.iter().filter(|name| !is_partition(name)).count() < depth;
    let is_match = |file: &PathBuf| {
        let inner = file.strip_prefix(&base).unwrap_or(file);
        [inner, &without_partitions(inner)].iter().any(|name| rest.matches_path_with(name, options))
    };
    at_least_one(below(&base, may_hold).map(|all| all.into_iter().filter(is_match).collect()), path)
}

fn is_partition(name: &OsStr) -> bool {
    name.as_encoded_bytes().contains(&b'=')
}

/// `enters` gets the paths of the folders inside `base`, from there.
fn below(base: &Path, enters: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let root = Path::new(".").join(base);
    let inner = |entry: &walkdir::DirEntry| {
        entry.path().strip_prefix(&root).unwrap_or(entry.path()).to_owned()
    };
    let walk = WalkDir::new(&root).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    let walk = walk.filter_entry(|entry| {
        let (name, is_folder) = (entry.file_name(), entry.file_type().is_dir());
        let is_hidden = matches!(name.as_encoded_bytes(), [b'.' | b'_', ..]);
        (!is_hidden || is_folder && is_partition(name)) && (!is_folder || enters(&inner(entry)))
    });
    let mut files = Vec::new();
    for entry in walk {
        let entry = entry.map_err(|error| io_error(error.into()))?;
        if entry.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
            files.push(base.join(inner(&entry)));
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
