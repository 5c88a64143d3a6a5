//! The suffixes of a table's name: `<table>[$branch_<branch>][$<system table>]`.

use crate::error::{Error, Result};

#[derive(Debug, PartialEq)]
pub(crate) struct TableName<'a> {
    pub table: &'a str,
    pub branch: Option<&'a str>,
    pub system: Option<&'a str>,
}

impl<'a> TableName<'a> {
    pub(crate) fn parse(name: &'a str) -> Result<Self> {
        let mut parts = name.split('$').peekable();
        let table = parts.next().unwrap_or(name);
        let branch = parts.peek().and_then(|part| part.strip_prefix("branch_"));
        let system = parts.nth(usize::from(branch.is_some()));
        match parts.next() {
            None => Ok(Self { table, branch, system }),
            Some(_) => Err(Error::invalid(format!(
                "`{name}` is not of the form table$branch_name$system_table"
            ))),
        }
    }
}
