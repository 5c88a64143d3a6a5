//! Reads a call's arguments row by row, and collects its results.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayAccessor, ArrayRef, AsArray, BinaryViewArray, BooleanArray, Int32Array, Int64Array,
    ListBuilder, StringViewArray, StringViewBuilder,
};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::error::{DataFusionError, Result};

use crate::functions::numbers::to_text;
use crate::functions::scalar::{Call, Planned, TEXT};
use crate::functions::time;

/// The longest text that Java, and so any other reader of a table, can hold.
const LONGEST: usize = i32::MAX as usize;

/// What an argument may be.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// Text, or a value that is read as `CAST` spells it.
    Text,
    Integer,
    /// Bytes, or text that is read as UTF-8.
    Bytes,
}

impl Kind {
    pub(super) fn takes(self, given: &DataType) -> Option<DataType> {
        let is_bytes = given.is_binary() || matches!(given, DataType::FixedSizeBinary(_));
        match (self, given) {
            (_, DataType::Dictionary(_, values)) => self.takes(values),
            (Self::Integer, _) => {
                (given.is_integer() || given.is_null()).then_some(DataType::Int64)
            }
            _ if given.is_string() || given.is_null() => Some(TEXT),
            (Self::Text, _) => (!given.is_nested() && !is_bytes).then(|| given.clone()),
            (Self::Bytes, _) => is_bytes.then_some(DataType::BinaryView),
        }
    }
}

/// For `Scalar::takes`: the `wanted` kinds, of which the first `required` must be given.
pub(super) fn kinds(given: &[DataType], wanted: &[Kind], required: usize) -> Option<Vec<DataType>> {
    let wanted = wanted.get(..given.len()).filter(|_| given.len() >= required)?;
    wanted.iter().zip(given).map(|(kind, given)| kind.takes(given)).collect()
}

/// For a function that would give a number another meaning than its text.
pub(super) fn takes_only_text(given: &[DataType]) -> Option<Vec<DataType>> {
    kinds(given, &[Kind::Text], 1).filter(|types| types[..] == [TEXT])
}

pub(super) fn gives_text(_: Planned<'_>) -> Result<DataType> {
    Ok(TEXT)
}

pub(super) fn gives_texts(_: Planned<'_>) -> Result<DataType> {
    Ok(DataType::new_list(TEXT, true))
}

pub(super) fn gives_bytes(_: Planned<'_>) -> Result<DataType> {
    Ok(DataType::BinaryView)
}

pub(super) fn gives_int(_: Planned<'_>) -> Result<DataType> {
    Ok(DataType::Int32)
}

pub(super) fn gives_boolean(_: Planned<'_>) -> Result<DataType> {
    Ok(DataType::Boolean)
}

/// Why a row has no value. With it, `?` passes on nulls as well as errors.
pub(super) enum Stop {
    Null,
    Failed(Box<DataFusionError>),
}

pub(super) type Row<T> = Result<T, Stop>;

impl From<DataFusionError> for Stop {
    fn from(error: DataFusionError) -> Self {
        Self::Failed(Box::new(error))
    }
}

pub(super) fn failure(message: impl Into<String>) -> Stop {
    DataFusionError::Execution(message.into()).into()
}

#[inline]
pub(super) fn settled<T>(row: Row<T>) -> Result<Option<T>> {
    match row {
        Ok(value) => Ok(Some(value)),
        Err(Stop::Null) => Ok(None),
        Err(Stop::Failed(error)) => Err(*error),
    }
}

/// Refuses a result before its memory is asked for.
pub(super) fn check_length(bytes: usize) -> Row<()> {
    if bytes <= LONGEST { Ok(()) } else { Err(failure("the text would be longer than 2 GiB")) }
}

/// An argument. A constant is held once, not once for each row.
pub(super) struct Column<A> {
    pub values: A,
    stride: usize,
}

pub(super) type Texts = Column<StringViewArray>;

impl<A> Column<A> {
    #[inline]
    pub(super) fn get<'a>(&'a self, row: usize) -> Row<<&'a A as ArrayAccessor>::Item>
    where
        &'a A: ArrayAccessor,
    {
        let (values, index) = (&self.values, row * self.stride);
        if Array::is_null(&values, index) { Err(Stop::Null) } else { Ok(values.value(index)) }
    }

    pub(super) fn each(values: A) -> Self {
        Self { values, stride: 1 }
    }

    /// The argument at `position`, as `read` makes it.
    pub(super) fn of(
        call: &Call,
        position: usize,
        read: impl FnOnce(&ArrayRef) -> Result<A>,
    ) -> Result<Self> {
        Ok(match call.constant(position) {
            Some(value) => Self { values: read(&value.to_array()?)?, stride: 0 },
            None => Self::each(read(&call.array(position)?)?),
        })
    }
}

/// Values as `CAST` spells them.
pub(super) fn spelled(call: &Call, values: &ArrayRef) -> Result<StringViewArray> {
    match values.as_string_view_opt() {
        Some(texts) => Ok(texts.clone()),
        None if time::is_time(values.data_type()) => {
            Ok(time::to_text(values, &call.config)?.as_string_view().clone())
        }
        None => to_text(values),
    }
}

pub(super) fn texts(call: &Call, position: usize) -> Result<Texts> {
    Column::of(call, position, |values| spelled(call, values))
}

pub(super) fn texts_or(call: &Call, position: usize, default: &str) -> Result<Texts> {
    match position < call.arguments.len() {
        true => texts(call, position),
        false => Ok(Column { values: vec![default].into(), stride: 0 }),
    }
}

pub(super) fn integers(call: &Call, position: usize) -> Result<Column<Int64Array>> {
    Column::of(call, position, |array| Ok(array.as_primitive::<Int64Type>().clone()))
}

pub(super) fn integers_or(
    call: &Call,
    position: usize,
    default: i64,
) -> Result<Column<Int64Array>> {
    match position < call.arguments.len() {
        true => integers(call, position),
        false => Ok(Column { values: vec![default].into(), stride: 0 }),
    }
}

pub(super) fn bytes(call: &Call, position: usize) -> Result<Column<BinaryViewArray>> {
    Column::of(call, position, |array| match array.as_string_view_opt() {
        Some(texts) => Ok(texts.clone().to_binary_view()),
        None => Ok(array.as_binary_view().clone()),
    })
}

/// A count from SQL, where less than none is none.
pub(super) fn count(number: i64) -> usize {
    usize::try_from(number.max(0)).unwrap_or(usize::MAX)
}

pub(super) fn collected<A: Array + FromIterator<Option<T>> + 'static, T>(
    call: &Call,
    mut value: impl FnMut(usize) -> Row<T>,
) -> Result<ArrayRef> {
    Ok(Arc::new((0..call.rows).map(|row| settled(value(row))).collect::<Result<A>>()?))
}

pub(super) fn tested(call: &Call, test: impl FnMut(usize) -> Row<bool>) -> Result<ArrayRef> {
    collected::<BooleanArray, _>(call, test)
}

/// Positions and counts, which Flink gives as `INT`.
pub(super) fn counted(call: &Call, mut value: impl FnMut(usize) -> Row<usize>) -> Result<ArrayRef> {
    collected::<Int32Array, _>(call, |row| {
        i32::try_from(value(row)?).map_err(|_| failure("a position in a text overflows INT"))
    })
}

/// Text that is a part of an argument.
pub(super) fn sliced<'a>(
    call: &Call,
    mut part: impl FnMut(usize) -> Row<&'a str>,
) -> Result<ArrayRef> {
    let mut results = StringViewBuilder::with_capacity(call.rows);
    for row in 0..call.rows {
        results.append_option(settled(part(row))?);
    }
    Ok(Arc::new(results.finish()))
}

/// Text that `write` puts into an empty buffer.
pub(super) fn written_rows(
    rows: usize,
    mut write: impl FnMut(usize, &mut String) -> Row<()>,
) -> Result<StringViewArray> {
    let (mut results, mut text) = (StringViewBuilder::with_capacity(rows), String::new());
    for row in 0..rows {
        text.clear();
        let outcome = write(row, &mut text).and_then(|()| check_length(text.len()));
        results.append_option(settled(outcome)?.map(|()| &text));
    }
    Ok(results.finish())
}

pub(super) fn written(
    call: &Call,
    write: impl FnMut(usize, &mut String) -> Row<()>,
) -> Result<ArrayRef> {
    Ok(Arc::new(written_rows(call.rows, write)?))
}

/// Arrays of text. `list` must give null before it adds an element, or not at all.
pub(super) fn listed(
    call: &Call,
    mut list: impl FnMut(usize, &mut StringViewBuilder) -> Row<()>,
) -> Result<ArrayRef> {
    let mut results = ListBuilder::with_capacity(StringViewBuilder::new(), call.rows);
    for row in 0..call.rows {
        let is_valid = settled(list(row, results.values()))?.is_some();
        results.append(is_valid);
    }
    Ok(Arc::new(results.finish()))
}
