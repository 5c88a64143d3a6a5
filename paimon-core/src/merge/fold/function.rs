//! The aggregate functions: their names, their options and the types that they fit.

use std::cmp::Ordering;

use arrow::row::{RowConverter, SortField};

use super::bitmaps::Format;
use super::collections::{Collection, NestedKey};
use super::listagg::ListAgg;
use super::numbers::Operator;
use crate::error::{Error, Result, suggestion};
use crate::options::{ColumnOptions, NullKeyStrategy};
use crate::types::{Field, TypeKind};

#[derive(Debug)]
pub(super) enum Function {
    Pick(Pick),
    /// The value that compares so with all the others.
    Extreme(Ordering),
    Arithmetic {
        operator: Operator,
        fails_on_overflow: bool,
    },
    ListAgg(ListAgg),
    Collection(Collection),
    NestedPartialUpdate(NestedKey),
    Bitmap(Format),
}

/// A rule that chooses one record's value, looking at most at whether it is null.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pick {
    /// Follows every record, retractions too, as a key column does.
    Input,
    /// An ordering column: follows the newest record of its sequence group.
    Ordering,
    /// A plain column of a sequence group: the newest record sets or clears it.
    Protected,
    Last,
    LastNonNull,
    First,
    FirstNonNull,
}

const NAMES: &[&str] = &[
    "bool_and",
    "bool_or",
    "collect",
    "first_non_null_value",
    "first_not_null_value",
    "first_value",
    "hll_sketch",
    "last_non_null_value",
    "last_value",
    "listagg",
    "max",
    "merge_map",
    "merge_map_with_keytime",
    "min",
    "nested_partial_update",
    "nested_update",
    "primary-key",
    "product",
    "rbm32",
    "rbm64",
    "sum",
    "theta_sketch",
];

impl Function {
    pub(super) fn check_name(name: &str) -> Result<()> {
        if NAMES.contains(&name) {
            return Ok(());
        }
        let hint = suggestion(name, NAMES.iter().copied());
        Err(Error::invalid(format!("there is no aggregate function '{name}'{hint}")))
    }

    pub(super) fn new(name: &str, kind: &TypeKind, options: &ColumnOptions) -> Result<Self> {
        let misfit = |wanted: &str| Error::invalid(format!("{name} needs {wanted}, not {kind}"));
        let needs =
            |fits: bool, wanted, function| fits.then_some(function).ok_or_else(|| misfit(wanted));
        let is_number =
            kind.is_integer() || kind.is_float() || matches!(kind, TypeKind::Decimal(..));
        let number = |operator, fails_on_overflow| {
            needs(is_number, "a number", Self::Arithmetic { operator, fails_on_overflow })
        };
        let extreme = |wins| needs(!kind.is_nested(), "a type with an order", Self::Extreme(wins));
        let boolean = |wins| needs(*kind == TypeKind::Boolean, "BOOLEAN", Self::Extreme(wins));
        let bitmap =
            |format| needs(matches!(kind, TypeKind::VarBinary(_)), "BYTES", Self::Bitmap(format));
        let element_fields = || match kind {
            TypeKind::Array(element) => row_fields(&element.kind),
            _ => None,
        };
        match name {
            "primary-key" => Ok(Self::Pick(Pick::Input)),
            "last_value" => Ok(Self::Pick(Pick::Last)),
            "last_non_null_value" => Ok(Self::Pick(Pick::LastNonNull)),
            "first_value" => Ok(Self::Pick(Pick::First)),
            "first_non_null_value" | "first_not_null_value" => Ok(Self::Pick(Pick::FirstNonNull)),
            "sum" => number(Operator::Sum, options.sum_fail_on_overflow()),
            "product" => number(Operator::Product, options.product_fail_on_overflow()),
            "min" => extreme(Ordering::Less),
            "max" => extreme(Ordering::Greater),
            "bool_and" => boolean(Ordering::Less),
            "bool_or" => boolean(Ordering::Greater),
            "rbm32" => bitmap(Format::Bits32),
            "rbm64" => bitmap(Format::Bits64),
            "listagg" => {
                let delimiter = options.list_agg_delimiter().to_owned();
                let rule = ListAgg { delimiter, distinct: options.distinct() };
                needs(*kind == TypeKind::STRING, "STRING", Self::ListAgg(rule))
            }
            "collect" => {
                let TypeKind::Array(element) = kind else { return Err(misfit("an ARRAY")) };
                check_equatable(&element.kind)?;
                Ok(Self::Collection(Collection::Collect { distinct: options.distinct() }))
            }
            "merge_map" => {
                let TypeKind::Map(key, _) = kind else { return Err(misfit("a MAP")) };
                check_equatable(&key.kind)?;
                Ok(Self::Collection(Collection::MergeMap))
            }
            "merge_map_with_keytime" => {
                let wanted = "a MAP of ROW values with at least two fields";
                let TypeKind::Map(key, value) = kind else { return Err(misfit(wanted)) };
                check_equatable(&key.kind)?;
                let fields = row_fields(&value.kind).filter(|fields| fields.len() >= 2);
                timed_map(fields.ok_or_else(|| misfit(wanted))?, options).map(Self::Collection)
            }
            "nested_update" => {
                let fields = element_fields().ok_or_else(|| misfit("an ARRAY of ROW"))?;
                nested_update(fields, options).map(Self::Collection)
            }
            "nested_partial_update" => {
                let fields = element_fields().ok_or_else(|| misfit("an ARRAY of ROW"))?;
                let key = nested_key(fields, options)?;
                key.map(Self::NestedPartialUpdate).ok_or_else(|| needs_nested_key(name))
            }
            _ => Err(Error::unsupported(format!(
                "this library lacks the aggregate function '{name}'"
            ))),
        }
    }

    /// Whether it has an answer to a `-U` or `-D` row.
    pub(super) fn retracts(&self) -> bool {
        match self {
            Self::Pick(pick) => !matches!(pick, Pick::First | Pick::FirstNonNull),
            Self::Arithmetic { .. } => true,
            Self::Collection(rule) => !matches!(rule, Collection::TimedMap { .. }),
            Self::Extreme(_)
            | Self::ListAgg(_)
            | Self::NestedPartialUpdate(_)
            | Self::Bitmap(_) => false,
        }
    }

    /// Whether some values of the column's type fail whatever they are merged with.
    pub(super) fn rejects_some_values(&self) -> bool {
        match self {
            Self::Bitmap(_) => true,
            Self::NestedPartialUpdate(key) | Self::Collection(Collection::Upsert { key, .. }) => {
                key.on_null == NullKeyStrategy::Error
            }
            _ => false,
        }
    }
}

fn timed_map(fields: &[Field], options: &ColumnOptions) -> Result<Collection> {
    let named = options.ts_field().map(|name| field_position(fields, name, "ts-field"));
    let time = named.transpose()?.unwrap_or(fields.len() - 1);
    let field = &fields[time];
    if !field.kind().is_text() {
        return Err(Error::invalid(format!(
            "merge_map_with_keytime orders values by text, but field `{}` is {}; \
             name a text field in 'fields.<column>.ts-field'",
            field.name,
            field.kind()
        )));
    }
    Ok(Collection::TimedMap { time })
}

fn nested_update(fields: &[Field], options: &ColumnOptions) -> Result<Collection> {
    let limit = usize::try_from(options.count_limit()).unwrap_or(0);
    let sequence =
        field_positions(fields, options.nested_sequence_field(), "nested-sequence-field")?;
    match nested_key(fields, options)? {
        Some(key) => Ok(Collection::Upsert { key, sequence, limit }),
        None if !sequence.is_empty() => Err(needs_nested_key("'nested-sequence-field'")),
        None if options.nested_key_null_strategy().is_some() => {
            Err(needs_nested_key("'nested-key-null-strategy'"))
        }
        None => {
            fields.iter().try_for_each(|field| check_equatable(field.kind()))?;
            Ok(Collection::Append { limit })
        }
    }
}

fn nested_key(fields: &[Field], options: &ColumnOptions) -> Result<Option<NestedKey>> {
    let fields = field_positions(fields, options.nested_key(), "nested-key")?;
    let on_null = options.nested_key_null_strategy().unwrap_or(NullKeyStrategy::Merge);
    Ok((!fields.is_empty()).then_some(NestedKey { fields, on_null }))
}

fn needs_nested_key(subject: &str) -> Error {
    Error::invalid(format!("{subject} needs 'fields.<column>.nested-key'"))
}

fn row_fields(kind: &TypeKind) -> Option<&[Field]> {
    match kind {
        TypeKind::Row(fields) => Some(fields),
        _ => None,
    }
}

fn field_position(fields: &[Field], name: &str, option: &str) -> Result<usize> {
    let position = fields.iter().position(|field| field.name == name).ok_or_else(|| {
        let hint = suggestion(name, fields.iter().map(|field| field.name.as_str()));
        Error::invalid(format!("its '{option}' names `{name}`, which is no field of the ROW{hint}"))
    })?;
    check_equatable(fields[position].kind())?;
    Ok(position)
}

fn field_positions(fields: &[Field], names: Vec<String>, option: &str) -> Result<Vec<usize>> {
    names.iter().map(|name| field_position(fields, name, option)).collect()
}

/// Elements are compared in Arrow's row format.
fn check_equatable(kind: &TypeKind) -> Result<()> {
    if RowConverter::supports_fields(&[SortField::new(kind.to_arrow())]) {
        return Ok(());
    }
    Err(Error::unsupported(format!("its function would have to compare values of {kind}")))
}
