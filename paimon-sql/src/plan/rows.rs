//! Lets rows whose fields have different names meet in a `UNION`, as Flink does.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, Union};
use paimon_core::Field;
use paimon_datafusion::internals::convert;

use crate::functions::collections::common_type;

/// Gives each column that holds rows the names of its first input. DataFusion matches only by name.
pub(super) fn with_common_fields(mut union: Union) -> Result<Union> {
    let target = |index: usize| {
        let fields = union.inputs.iter().filter_map(|input| input.schema().fields().get(index));
        let types = Vec::from_iter(fields.map(|field| field.data_type().clone()));
        let differ = types.iter().any(holds_rows) && types.iter().any(|own| *own != types[0]);
        paimon_core::DataType::from_arrow(&common_type(types).filter(|_| differ)?).ok()
    };
    let targets = Vec::from_iter((0..union.schema.fields().len()).map(target));
    if targets.iter().all(Option::is_none) {
        return Ok(union);
    }
    for input in &mut union.inputs {
        let columns = input.schema().iter().zip(&targets).map(|((table, field), target)| {
            let column = Expr::from((table, field));
            let Some(target) = target else { return column };
            let converted = convert(column, &Field::new(field.name(), target.clone()));
            converted.alias_qualified(table.cloned(), field.name())
        });
        let projection = Projection::try_new(columns.collect(), input.clone())?;
        *input = Arc::new(LogicalPlan::Projection(projection));
    }
    Ok(union)
}

fn holds_rows(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(element) => holds_rows(element.data_type()),
        other => matches!(other, DataType::Struct(_)),
    }
}
