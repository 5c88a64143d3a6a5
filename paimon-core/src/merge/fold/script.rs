//! What each record does to its key's state, and the loop that replays it for one column.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, DynComparator};

use super::plan::Column;
use super::{Folder, Groups, picks, unexpected_retraction};
use crate::error::{Error, Result};
use crate::options::MergeEngine;
use crate::types::RowKind;

#[derive(Debug, Clone, Copy)]
enum Action {
    /// The state becomes the record's value.
    Set,
    Add,
    /// Adds a record that its sequence group orders before the stored one.
    AddLate,
    Retract,
    RetractLate,
}

/// The steps of every group, for columns that records affect alike.
#[derive(Default)]
pub(super) struct Script {
    steps: Vec<(u32, Action)>,
    /// Where each group's steps end.
    ends: Vec<usize>,
}

/// One column's function, over the rows of its array. `None` is SQL's null.
pub(super) trait Reducer {
    type State;

    fn value(&self, row: usize) -> Option<Self::State>;

    /// Forgets the previous group.
    fn begin(&mut self) {}

    fn add(&mut self, old: Option<Self::State>, new: Option<Self::State>) -> Next<Self>;

    fn add_late(&mut self, state: Option<Self::State>, late: Option<Self::State>) -> Next<Self> {
        self.add(late, state)
    }

    /// Only called for functions that [retract](super::function::Function::retracts).
    fn retract(&mut self, state: Option<Self::State>, _: Option<Self::State>) -> Next<Self> {
        Ok(state)
    }

    fn retract_late(
        &mut self,
        state: Option<Self::State>,
        late: Option<Self::State>,
    ) -> Next<Self> {
        self.retract(state, late)
    }
}

pub(super) type Next<R> = Result<Option<<R as Reducer>::State>>;

impl Script {
    /// Merges each row with itself.
    pub(super) fn each_row_twice(rows: usize) -> Self {
        let steps = (0..rows as u32).flat_map(|row| [(row, Action::Set), (row, Action::Add)]);
        Self { steps: steps.collect(), ends: (1..=rows).map(|row| 2 * row).collect() }
    }

    pub(super) fn groups(&self) -> usize {
        self.ends.len()
    }

    /// Hands each group's final state to `emit`.
    pub(super) fn replay<R: Reducer>(
        &self,
        column: &Column,
        mut reducer: R,
        mut emit: impl FnMut(Option<R::State>) -> Result<()>,
    ) -> Result<()> {
        let retracts = column.function.retracts();
        let mut start = 0;
        for &end in &self.ends {
            reducer.begin();
            let mut state = None;
            for &(row, action) in &self.steps[start..end] {
                let value = reducer.value(row as usize);
                state = match action {
                    Action::Set => value,
                    Action::Add => reducer.add(state, value)?,
                    Action::AddLate => reducer.add_late(state, value)?,
                    _ if column.ignores_retract => state,
                    _ if !retracts => return Err(column.cannot_retract()),
                    Action::Retract => reducer.retract(state, value)?,
                    Action::RetractLate => reducer.retract_late(state, value)?,
                };
            }
            emit(state)?;
            start = end;
        }
        Ok(())
    }
}

/// The scripts of one fold, and the kind of each group's result.
pub(super) struct Scripts {
    /// For the columns outside sequence groups.
    ungrouped: Script,
    /// For the sequence groups whose ordering columns were read.
    tracks: Vec<Track>,
    pub kinds: Vec<RowKind>,
}

/// A sequence group's script while it is being written.
struct Track {
    group: usize,
    ordering: Vec<(ArrayRef, DynComparator)>,
    removes_row: bool,
    /// The record whose ordering values the state holds.
    newest: Option<u32>,
    script: Script,
}

impl Scripts {
    pub(super) fn write(
        folder: &Folder,
        positions: &[usize],
        columns: &[ArrayRef],
        kinds: &[RowKind],
        groups: &Groups,
        pass_single: bool,
    ) -> Result<Self> {
        let mut scripts = Self {
            ungrouped: Script::default(),
            tracks: Track::all(folder, positions, columns)?,
            kinds: Vec::with_capacity(groups.iter().len()),
        };
        scripts.ungrouped.steps.reserve(groups.order.len());
        for rows in groups.iter() {
            let kind = match rows {
                [row] if pass_single => {
                    scripts.set(*row);
                    kinds[*row as usize]
                }
                _ if folder.engine == MergeEngine::Aggregation => {
                    scripts.aggregate(folder, rows, kinds)
                }
                _ => scripts.update_partially(folder, rows, kinds)?,
            };
            scripts.kinds.push(kind);
            scripts.ungrouped.ends.push(scripts.ungrouped.steps.len());
            for track in &mut scripts.tracks {
                track.script.ends.push(track.script.steps.len());
                track.newest = None;
            }
        }
        Ok(scripts)
    }

    pub(super) fn of(&self, group: Option<usize>) -> Result<&Script> {
        let Some(group) = group else { return Ok(&self.ungrouped) };
        let track = self.tracks.iter().find(|track| track.group == group);
        track.map(|track| &track.script).ok_or_else(unread_ordering)
    }

    /// The whole row becomes this record.
    fn set(&mut self, row: u32) {
        self.ungrouped.steps.push((row, Action::Set));
        for track in &mut self.tracks {
            track.script.steps.push((row, Action::Set));
            track.newest = Some(row);
        }
    }

    fn aggregate(&mut self, folder: &Folder, rows: &[u32], kinds: &[RowKind]) -> RowKind {
        let mut result = RowKind::Insert;
        for &row in rows {
            let (action, kind) = match kinds[row as usize] {
                RowKind::Delete if folder.deletes.remove_row => (Action::Set, RowKind::Delete),
                RowKind::Delete | RowKind::UpdateBefore => (Action::Retract, RowKind::Insert),
                RowKind::Insert | RowKind::UpdateAfter => (Action::Add, RowKind::Insert),
            };
            self.ungrouped.steps.push((row, action));
            result = kind;
        }
        result
    }

    fn update_partially(
        &mut self,
        folder: &Folder,
        rows: &[u32],
        kinds: &[RowKind],
    ) -> Result<RowKind> {
        let (mut inserted, mut removed) = (false, false);
        for (index, &row) in rows.iter().enumerate() {
            let kind = kinds[row as usize];
            let decides = |track: &Track| track.removes_row && track.is_newest(row) == Some(true);
            if !kind.is_retraction() {
                inserted = true;
                // Only a record that could have removed the row brings it back.
                removed &= !(folder.deletes.remove_row || self.tracks.iter().any(decides));
                self.ungrouped.steps.push((row, Action::Add));
                self.tracks.iter_mut().for_each(|t| t.push(row, Action::Add, Action::AddLate));
                continue;
            }
            if folder.sequence_groups.is_empty() && !folder.deletes.remove_row {
                return Err(unexpected_retraction(kind));
            }
            if index == 0 {
                self.set(row);
            }
            if kind == RowKind::Delete
                && (folder.deletes.remove_row || self.tracks.iter().any(decides))
            {
                removed = true;
                self.set(row);
            } else {
                self.tracks
                    .iter_mut()
                    .for_each(|t| t.push(row, Action::Retract, Action::RetractLate));
            }
        }
        Ok(if inserted && !removed { RowKind::Insert } else { RowKind::Delete })
    }
}

impl Track {
    fn all(folder: &Folder, positions: &[usize], columns: &[ArrayRef]) -> Result<Vec<Self>> {
        let column = |position| positions.iter().zip(columns).find(|(at, _)| *at == position);
        let mut tracks = Vec::new();
        for (index, group) in folder.sequence_groups.iter().enumerate() {
            match group.ordering.iter().map(column).collect::<Option<Vec<_>>>() {
                Some(read) => tracks.push(Self {
                    group: index,
                    ordering: (read.into_iter())
                        .map(|(_, array)| Ok((array.clone(), picks::comparator(array)?)))
                        .collect::<Result<_>>()?,
                    removes_row: group.removes_row,
                    newest: None,
                    script: Script::default(),
                }),
                None if group.removes_row => return Err(unread_ordering()),
                None => {}
            }
        }
        Ok(tracks)
    }

    /// `None` for a record that has no ordering values, and so says nothing about the group.
    fn is_newest(&self, row: u32) -> Option<bool> {
        if self.ordering.iter().all(|(array, _)| array.is_null(row as usize)) {
            return None;
        }
        Some(self.newest.is_none_or(|stored| {
            let mut orders =
                self.ordering.iter().map(|(_, cmp)| cmp(row as usize, stored as usize));
            orders.find(|order| order.is_ne()) != Some(Ordering::Less)
        }))
    }

    fn push(&mut self, row: u32, if_newest: Action, if_late: Action) {
        match self.is_newest(row) {
            Some(true) => {
                self.newest = Some(row);
                self.script.steps.push((row, if_newest));
            }
            Some(false) => self.script.steps.push((row, if_late)),
            None => {}
        }
    }
}

fn unread_ordering() -> Error {
    Error::internal("a sequence group is merged without its ordering columns")
}
