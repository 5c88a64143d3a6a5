//! Spells `points[1].x` as DataFusion can plan it.

use datafusion::sql::sqlparser::ast::{AccessExpr, Expr, Subscript, Value};

/// DataFusion takes a name after a dot only while it may be part of a column's name.
pub(super) fn quote_fields(root: &Expr, chain: &mut [AccessExpr]) {
    let is_name = matches!(root, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
    for access in chain.iter_mut().skip_while(|it| is_name && matches!(it, AccessExpr::Dot(_))) {
        if let AccessExpr::Dot(Expr::Identifier(field)) = access {
            let index = Expr::value(Value::SingleQuotedString(field.value.clone()));
            *access = AccessExpr::Subscript(Subscript::Index { index });
        }
    }
}
