//! `VARIANT` values, shredded or not, as JSON text.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::cast;
use arrow::datatypes::DataType as ArrowType;
use parquet_variant_compute::{VariantArray, unshred_variant, variant_to_json};

use crate::error::{Result, guarded};

pub(super) fn to_json(stored: &ArrayRef) -> Result<ArrayRef> {
    guarded(|| {
        let whole = unshred_variant(&VariantArray::try_new(stored)?)?.into_inner();
        let mut parts = Vec::new();
        for name in ["metadata", "value"] {
            let part = whole.column_by_name(name).map(|part| cast(part, &ArrowType::Binary));
            parts.extend(part.transpose()?.map(|part| (name, part)));
        }
        let (fields, parts, _) = arrow::array::StructArray::try_from(parts)?.into_parts();
        let nulls = arrow::array::Array::nulls(&whole).cloned();
        let plain: ArrayRef = Arc::new(arrow::array::StructArray::try_new(fields, parts, nulls)?);
        Ok(cast(&variant_to_json(&plain)?, &ArrowType::Utf8View)?)
    })
}
