mod java;
mod json;
mod model;
mod refusals;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde_json::Value;

use super::*;
use crate::options::TableOptions;
use crate::types::{DataType, Schema, TypeKind};

/// A kind, and a value for each column.
type Record = (RowKind, Vec<Value>);

/// A table whose primary key is its first column.
struct Table {
    schema: Schema,
    options: TableOptions,
}

impl Table {
    /// `options` are `key=value` pairs separated by spaces.
    fn new(columns: &str, options: &str) -> Self {
        let row: DataType = format!("ROW<{columns}>").parse().unwrap();
        let TypeKind::Row(fields) = row.kind else { unreachable!() };
        let key = fields[0].name.clone();
        let pairs = options.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        let schema = Schema::new(fields).with_primary_keys([key]);
        let schema = pairs.fold(schema, |schema, (key, value)| schema.with_option(key, value));
        Self { options: TableOptions::new(schema.options.clone()).unwrap(), schema }
    }

    fn folder(&self) -> Folder {
        Folder::new(&self.schema, &self.options).unwrap().unwrap()
    }

    fn columns(&self, rows: &[&[Value]]) -> Vec<ArrayRef> {
        let column = |(at, field): (usize, &crate::Field)| {
            let values: Vec<_> = rows.iter().map(|row| &row[at]).collect();
            json::to_array(&values, &field.data_type.to_arrow())
        };
        self.schema.fields.iter().enumerate().map(column).collect()
    }

    fn fold(&self, groups: &[Vec<Record>], pass_single: bool) -> Result<Vec<Record>> {
        self.fold_columns(&Vec::from_iter(0..self.schema.fields.len()), groups, pass_single)
    }

    /// Folds the records from shuffled, sliced arrays, and returns the `wanted` columns.
    fn fold_columns(
        &self,
        wanted: &[usize],
        groups: &[Vec<Record>],
        pass_single: bool,
    ) -> Result<Vec<Record>> {
        let records: Vec<&Record> = groups.iter().flatten().collect();
        let mut order = Vec::from_iter(0..records.len() as u32);
        order.shuffle(&mut StdRng::seed_from_u64(7));
        let mut stored = vec![records[0]; records.len() + 1];
        order.iter().zip(&records).for_each(|(&row, record)| stored[row as usize + 1] = record);
        let all = self.columns(&Vec::from_iter(stored.iter().map(|(_, row)| row.as_slice())));
        let kinds: Vec<_> = stored[1..].iter().map(|(kind, _)| *kind).collect();
        let mut starts = vec![0];
        groups.iter().for_each(|group| starts.push(starts[starts.len() - 1] + group.len() as u32));

        let folder = self.folder();
        let positions = [wanted, &folder.extra_columns(wanted)].concat();
        let columns: Vec<_> = positions.iter().map(|&at| all[at].slice(1, records.len())).collect();
        let folded =
            folder.fold(&positions, &columns, &kinds, &Groups { order, starts }, pass_single)?;
        for (input, output) in columns.iter().zip(&folded.columns) {
            assert_eq!((output.data_type(), output.len()), (input.data_type(), groups.len()));
            output.to_data().validate_full().unwrap();
        }
        let row =
            |at| folded.columns[..wanted.len()].iter().map(|c| json::value_at(c, at)).collect();
        Ok(folded.kinds.iter().enumerate().map(|(at, kind)| (*kind, row(at))).collect())
    }
}

/// Reads `["+I", [values...]]`.
fn record(json: &Value) -> Record {
    (RowKind::from_text(json[0].as_str().unwrap()).unwrap(), json[1].as_array().unwrap().clone())
}

fn records(json: &Value) -> Vec<Record> {
    json.as_array().unwrap().iter().map(record).collect()
}
