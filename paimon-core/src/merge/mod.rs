//! Merges the records of equal keys.

mod fold;

pub(crate) use fold::{
    Folded, Folder, Groups, check_delete, check_update, check_updated_rows, rows_to_delete,
};
