//! A read that every engine can express and push down.

use std::collections::BTreeMap;

use anyhow::Result;
use paimon_core::{DataType, Field, RowKind, TypeKind};

use crate::{Definition, Value};

/// The default reads every column of every current row.
#[derive(Debug, Clone, Default)]
pub struct Query {
    /// Such as `$ro`, or empty.
    pub(crate) suffix: String,
    pub(crate) columns: Option<Vec<String>>,
    /// Alternatives, each of tests that must all hold.
    pub(crate) filter: Vec<Vec<Test>>,
    pub(crate) options: BTreeMap<String, String>,
    /// Puts a limit of [`Self::BARRIER_ROWS`] before the filter, which no engine pushes it past.
    pub(crate) is_unpushed: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Test {
    pub(crate) column: Field,
    pub(crate) operator: Operator,
    pub(crate) values: Vec<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Eq,
    NotEq,
    LtEq,
    Lt,
    GtEq,
    Gt,
    In,
    NotIn,
    IsNull,
    IsNotNull,
    StartsWith,
}

impl Operator {
    /// In the order of the variants, in which none is preceded by its own prefix.
    pub const ALL: [(Self, &str); 11] = [
        (Self::Eq, "="),
        (Self::NotEq, "!="),
        (Self::LtEq, "<="),
        (Self::Lt, "<"),
        (Self::GtEq, ">="),
        (Self::Gt, ">"),
        (Self::In, "in"),
        (Self::NotIn, "not in"),
        (Self::IsNull, "is null"),
        (Self::IsNotNull, "is not null"),
        (Self::StartsWith, "starts with"),
    ];

    pub(crate) fn text(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

impl Query {
    pub(crate) const BARRIER_ROWS: u32 = 1_000_000;

    /// The changelog of the snapshots in `(after, until]`, with the kind as the first column.
    pub fn changelog(after: i64, until: i64) -> Self {
        Self { suffix: "$audit_log".to_owned(), ..Self::default() }
            .option("incremental-between", &format!("{after},{until}"))
            .option("incremental-between-scan-mode", "changelog")
    }

    pub fn columns(self, names: &[&str]) -> Self {
        Self { columns: Some(names.iter().map(|name| name.to_string()).collect()), ..self }
    }

    pub fn option(mut self, key: &str, value: &str) -> Self {
        self.options.insert(key.to_owned(), value.to_owned());
        self
    }

    /// Adds a comparison that every row must pass.
    pub fn and(
        mut self,
        table: &Definition,
        column: &str,
        operator: Operator,
        value: Value,
    ) -> Result<Self> {
        let test = Test { column: table.field(column)?.clone(), operator, values: vec![value] };
        self.filter.resize(self.filter.len().max(1), Vec::new());
        self.filter.iter_mut().for_each(|tests| tests.push(test.clone()));
        Ok(self)
    }

    /// Adds an alternative: rows that pass all these tests are returned too.
    pub fn or(
        mut self,
        table: &Definition,
        tests: &[(&str, Operator, Vec<Value>)],
    ) -> Result<Self> {
        let tests = tests.iter().map(|(column, operator, values)| {
            Ok(Test {
                column: table.field(column)?.clone(),
                operator: *operator,
                values: values.clone(),
            })
        });
        self.filter.push(tests.collect::<Result<_>>()?);
        Ok(self)
    }

    /// The same rows of a small table, with the filter left to the engine.
    pub fn unpushed(self) -> Self {
        Self { is_unpushed: true, ..self }
    }

    /// The columns of the result.
    pub(crate) fn fields(&self, table: &Definition) -> Result<Vec<Field>> {
        if let Some(columns) = &self.columns {
            return columns.iter().map(|name| table.field(name).cloned()).collect();
        }
        let kind = Field::new(RowKind::COLUMN, DataType::new(TypeKind::STRING));
        let kind = (self.suffix == "$audit_log").then_some(kind);
        Ok(kind.into_iter().chain(table.schema.fields.iter().cloned()).collect())
    }

    /// `dialect` spells the constants on which engines differ.
    pub(crate) fn to_sql(&self, from: &str, dialect: Dialect) -> String {
        let columns = self.columns.as_ref().map_or("*".to_owned(), |names| names.join(", "));
        let mut sql = match self.is_unpushed {
            true => {
                format!("SELECT {columns} FROM (SELECT * FROM {from} LIMIT {})", Self::BARRIER_ROWS)
            }
            false => format!("SELECT {columns} FROM {from}"),
        };
        for (index, tests) in self.filter.iter().enumerate() {
            let tests: Vec<String> = tests.iter().map(|test| test.to_sql(dialect)).collect();
            sql += if index == 0 { " WHERE " } else { " OR " };
            sql += &tests.join(" AND ");
        }
        sql
    }
}

pub(crate) type Dialect = fn(&Value, &TypeKind) -> Option<String>;

impl Test {
    fn to_sql(&self, dialect: Dialect) -> String {
        let kind = &self.column.data_type.kind;
        let constant = |value| dialect(value, kind).unwrap_or_else(|| standard_sql(value, kind));
        let values = self.values.iter().map(constant).collect::<Vec<_>>().join(", ");
        let (column, operator) = (&self.column.name, self.operator.text());
        match self.operator {
            Operator::In | Operator::NotIn => format!("{column} {operator} ({values})"),
            Operator::StartsWith => format!("starts_with({column}, {values})"),
            _ => format!("{column} {operator} {values}"),
        }
    }
}

fn standard_sql(value: &Value, kind: &TypeKind) -> String {
    let quoted = quote(&value.plain());
    match value {
        Value::Float(_) if *kind == TypeKind::Float => format!("CAST({quoted} AS FLOAT)"),
        Value::Float(_) => format!("CAST({quoted} AS DOUBLE)"),
        Value::Text(_) => quoted,
        Value::Bytes(_) => format!("X{quoted}"),
        Value::Date(_) => format!("DATE {quoted}"),
        Value::Time(_) => format!("TIME {quoted}"),
        Value::Timestamp(_) | Value::Instant(_) => format!("TIMESTAMP {quoted}"),
        other => other.plain(),
    }
}

pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Such as `'a' = '1', 'b' = '2'`.
pub(crate) fn quote_pairs(pairs: &BTreeMap<String, String>, between: &str) -> String {
    let pair =
        |(key, value): (&String, &String)| format!("{}{between}{}", quote(key), quote(value));
    pairs.iter().map(pair).collect::<Vec<_>>().join(", ")
}
