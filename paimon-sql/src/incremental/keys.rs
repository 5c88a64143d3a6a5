//! The values of some columns for which rows are wanted.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::arrow::row::Rows;
use datafusion::common::{HashMap, ScalarValue};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
    ident, lit,
};
use paimon_datafusion::internals::external;

use super::batches::{Encoder, batch_of, chosen, column, mask};
use crate::error::Result;

/// A longer list costs a scan more than it spares.
const LONGEST_LIST: usize = 1 << 16;

/// Distinct keys, in which nulls are equal. With no columns, the one key stands for all rows.
#[derive(Clone)]
pub(super) struct Keys(Arc<Set>);

struct Set {
    rows: RecordBatch,
    encoder: Encoder,
    places: HashMap<Box<[u8]>, u32>,
}

/// Whether equal values are the same bytes, which floats' zeros and NaNs are not.
pub(crate) fn can_be_key(data_type: &DataType) -> bool {
    !data_type.is_floating() && !data_type.is_nested() && !data_type.is_null()
}

impl Keys {
    /// The keys that `rows` have in those of the columns that [can be keys](can_be_key).
    pub(super) fn of(rows: &RecordBatch, names: &[String]) -> Result<Self> {
        Self::renamed(rows, names.iter().map(|name| (name.as_str(), name.as_str(), None)))
    }

    /// Each column comes with its new name, and perhaps a narrower type. A value that does not fit
    /// that becomes some other, which only makes more rows wanted.
    pub(super) fn renamed<'a>(
        rows: &RecordBatch,
        names: impl Iterator<Item = (&'a str, &'a str, Option<&'a DataType>)>,
    ) -> Result<Self> {
        let (mut fields, mut columns) = (Vec::<Field>::new(), Vec::new());
        for (from, to, data_type) in names {
            let values = column(rows, from)?;
            if can_be_key(values.data_type()) && fields.iter().all(|field| field.name() != to) {
                let data_type = data_type.unwrap_or(values.data_type());
                fields.push(Field::new(to, data_type.clone(), true));
                columns.push(cast(values, data_type)?);
            }
        }
        let rows = batch_of(&Arc::new(Schema::new(fields)), columns, rows.num_rows())?;
        let (encoder, mut places) = (Encoder::new(rows.schema_ref())?, HashMap::new());
        let is_first = mask(encoder.encode(&rows)?.iter().map(|key| {
            let is_first = !places.contains_key(key.data());
            if is_first {
                places.insert(Box::from(key.data()), places.len() as u32);
            }
            is_first
        }));
        Ok(Self(Arc::new(Set { rows: chosen(&rows, &is_first)?, encoder, places })))
    }

    pub(super) fn rows(&self) -> &RecordBatch {
        &self.0.rows
    }

    pub(super) fn len(&self) -> usize {
        self.0.rows.num_rows()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.0.rows.schema_ref().fields().iter().map(|field| field.name().clone()).collect()
    }

    /// With only some of its columns. `None` if none is left.
    pub(super) fn within(&self, has: impl Fn(&str) -> bool) -> Result<Option<Self>> {
        let names = Vec::from_iter(self.names().into_iter().filter(|name| has(name)));
        Ok(match names.len() {
            0 => None,
            all if all == self.0.rows.num_columns() => Some(self.clone()),
            _ => Some(Self::of(&self.0.rows, &names)?),
        })
    }

    pub(super) fn only(&self, keep: &BooleanArray) -> Result<Self> {
        match keep.true_count() == self.len() {
            true => Ok(self.clone()),
            false => Self::of(&chosen(&self.0.rows, keep)?, &self.names()),
        }
    }

    pub(super) fn without_nulls(&self) -> Result<Self> {
        let nulls = self.0.rows.columns().iter().map(|column| column.nulls());
        match nulls.fold(None, |all, nulls| NullBuffer::union(all.as_ref(), nulls)) {
            Some(whole) => self.only(&BooleanArray::new(whole.into_inner(), None)),
            None => Ok(self.clone()),
        }
    }

    /// The key of each of these rows, as bytes.
    pub(super) fn encode(&self, rows: &RecordBatch) -> Result<Rows> {
        self.0.encoder.encode(rows)
    }

    /// For each of these rows, the place of its key.
    pub(super) fn find(&self, rows: &RecordBatch) -> Result<Vec<Option<u32>>> {
        Ok(self.encode(rows)?.iter().map(|key| self.0.places.get(key.data()).copied()).collect())
    }

    /// For each key, the last of these rows that has it.
    pub(super) fn rows_in(&self, rows: &RecordBatch) -> Result<Vec<Option<u32>>> {
        let mut found = vec![None; self.len()];
        for (place, row) in self.find(rows)?.into_iter().zip(0..) {
            if let Some(place) = place {
                found[place as usize] = Some(row);
            }
        }
        Ok(found)
    }

    /// Those of the rows that have one of the keys.
    pub(super) fn select(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        chosen(rows, &mask(self.find(rows)?.iter().map(Option::is_some)))
    }

    /// The condition that a row has one of the keys.
    pub(super) fn test(&self) -> Expr {
        let signature = Signature::variadic_any(Volatility::Immutable);
        let function = ScalarUDF::new_from_impl(Among { keys: self.clone(), signature });
        function.call(self.names().into_iter().map(ident).collect())
    }

    /// A condition on a table's column that holds for the values of the keys' column `name`.
    pub(super) fn list(&self, name: &str, stored: &str) -> Result<Option<Expr>> {
        let Some(own) = self.within(|own| own == name)?.filter(|own| own.len() <= LONGEST_LIST)
        else {
            return Ok(None);
        };
        let values = own.0.rows.column(0);
        let valid = (0..values.len()).filter(|row| values.is_valid(*row));
        let listed = valid.map(|row| ScalarValue::try_from_array(values, row).map(lit));
        let listed = Some(listed.collect::<Result<Vec<_>, _>>()?).filter(|all| !all.is_empty());
        let listed = listed.map(|all| ident(stored).in_list(all, false));
        let null = (values.null_count() > 0).then(|| ident(stored).is_null());
        Ok(listed.into_iter().chain(null).reduce(Expr::or))
    }
}

struct Among {
    keys: Keys,
    signature: Signature,
}

impl std::fmt::Debug for Among {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "among {} keys", self.keys.len())
    }
}

impl PartialEq for Among {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.keys.0, &other.keys.0)
    }
}

impl Eq for Among {}

impl Hash for Among {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.keys.0).hash(state);
    }
}

impl ScalarUDFImpl for Among {
    fn name(&self) -> &str {
        "among_keys"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(
        &self,
        call: ScalarFunctionArgs,
    ) -> datafusion::error::Result<ColumnarValue> {
        let columns = call.args.iter().map(|values| values.to_array(call.number_rows));
        let (schema, columns) = (self.keys.rows().schema_ref(), columns.collect::<Result<_, _>>()?);
        let found = batch_of(schema, columns, call.number_rows).and_then(|it| self.keys.find(&it));
        let found = found.map_err(|failure| external(failure.into()))?;
        Ok(ColumnarValue::Array(Arc::new(mask(found.iter().map(Option::is_some)))))
    }
}
