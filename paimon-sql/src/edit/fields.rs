//! `SET column.field = value`, as a new value for the whole column.

use datafusion::sql::sqlparser::ast::{Expr, Value};
use paimon_core::{Field, TypeKind};

use crate::error::{Failure, Result, no_such_column};
use crate::syntax::function;

/// The `old` value of a column or field, with these values at these paths inside it.
pub(super) fn with_fields(field: &Field, old: Expr, set: &[(&[String], &Expr)]) -> Result<Expr> {
    let name = &field.name;
    let fields = match (set, &field.data_type.kind) {
        ([], _) => return Ok(old),
        ([([], value)], _) => return Ok((*value).clone()),
        _ if set.iter().any(|(path, _)| path.is_empty()) => {
            return Err(Failure::invalid(format!("column `{name}` is given twice")));
        }
        (_, TypeKind::Row(fields)) => fields,
        _ => return Err(Failure::invalid(format!("`{name}` is not a ROW, so it has no fields"))),
    };
    let names = || fields.iter().map(|field| field.name.as_str());
    if let Some((path, _)) = set.iter().find(|(path, _)| !names().any(|known| known == path[0])) {
        return Err(no_such_column(&format!("{name}.{}", path[0]), &path[0], names()));
    }
    let mut arguments = Vec::new();
    for field in fields {
        let name = Expr::value(Value::SingleQuotedString(field.name.clone()));
        let own = set.iter().filter(|(path, _)| path[0] == field.name);
        let own = Vec::from_iter(own.map(|(path, value)| (&path[1..], *value)));
        let old = function("get_field", vec![old.clone(), name.clone()]);
        arguments.extend([name, with_fields(field, old, &own)?]);
    }
    Ok(function("named_struct", arguments))
}
