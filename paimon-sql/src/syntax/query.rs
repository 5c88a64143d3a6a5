//! Parses queries and expressions, and gives their trees Flink's meaning.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, Expr, OrderByKind, Query, Select, SelectItem, SetExpr, Spanned, TableFactor, Value,
    Visit, VisitMut, VisitorMut,
};
use paimon_core::TypeKind;

use super::Grammar;
use super::build::{aliased, cast};
use super::dialect::{function, planned_type};
use super::hints::{Hints, as_table_hints};
use crate::error::{Failure, Result};

impl Grammar {
    pub(super) fn query(&mut self) -> Result<Box<Query>> {
        let query = self.parser.parse_query()?;
        self.adapt(query)
    }

    pub(super) fn expr(&mut self) -> Result<Expr> {
        let expr = self.parser.parse_expr()?;
        self.adapt(expr)
    }

    pub(super) fn adapt<T: Visit + VisitMut>(&mut self, mut tree: T) -> Result<T> {
        match VisitMut::visit(&mut tree, &mut Adapter { hints: &mut self.hints }) {
            ControlFlow::Continue(()) => {
                super::cast_names::tell_apart(&mut tree);
                Ok(tree)
            }
            ControlFlow::Break(failure) => Err(failure),
        }
    }
}

struct Adapter<'a> {
    hints: &'a mut Hints,
}

impl VisitorMut for Adapter<'_> {
    type Break = Failure;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Failure> {
        match (query.body.as_mut(), query.order_by.as_mut().map(|order| &mut order.kind)) {
            (SetExpr::Values(values), _) => widen_to_double(values),
            (SetExpr::Select(select), Some(OrderByKind::Expressions(keys)))
                if select.distinct.is_some() =>
            {
                name_columns(&mut select.projection);
                keys.iter_mut().for_each(|key| refer_by_name(&mut key.expr, &select.projection));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Failure> {
        if select.into.is_some() {
            return ControlFlow::Break(Failure::unsupported("SELECT INTO"));
        }
        name_columns(&mut select.projection);
        super::lateral::gather(select).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }

    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Failure> {
        if let TableFactor::Table {
            name, alias, args: None, with_hints, sample, partitions, ..
        } = factor
        {
            // DataFusion would skip these in silence.
            let clauses = [
                (sample.is_some(), "TABLESAMPLE"),
                (!with_hints.is_empty(), "WITH after a table"),
                (!partitions.is_empty(), "PARTITION in a FROM clause"),
            ];
            if let Some((_, clause)) = clauses.into_iter().find(|(present, _)| *present) {
                return ControlFlow::Break(Failure::unsupported(clause).at(name.span().start));
            }
            let names = name.0.last().and_then(|part| part.as_ident()).into_iter();
            let names = names.chain(alias.as_ref().map(|alias| &alias.name));
            *with_hints = as_table_hints(names.flat_map(|n| self.hints.take(n.span.end)).collect());
        }
        super::incremental::rewrite(factor).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Failure> {
        super::times::rewrite(expr).map_or_else(ControlFlow::Break, ControlFlow::Continue)?;
        super::text::adapt(expr);
        super::aggregates::rewrite(expr).map_or_else(ControlFlow::Break, ControlFlow::Continue)?;
        match expr {
            Expr::Value(value) => {
                if let Value::Number(digits, _) = &value.value
                    && digits.contains(['e', 'E'])
                {
                    if digits.parse().is_ok_and(f64::is_infinite) {
                        let message = format!("{digits} is too large for a DOUBLE");
                        return ControlFlow::Break(Failure::invalid(message));
                    }
                    *expr = typed_text(digits.clone(), &TypeKind::Double);
                }
            }
            Expr::CompoundFieldAccess { root, access_chain } => {
                super::fields::quote_fields(root, access_chain)
            }
            Expr::Cast { .. } => fit_to_cast(expr),
            _ => {}
        }
        super::conditions::expand(expr).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }
}

/// Names each computed column by its text. DataFusion's own names leave casts out, and it
/// refuses two columns of one name.
fn name_columns(items: &mut [SelectItem]) {
    let mut seen = HashSet::new();
    for item in items {
        let SelectItem::UnnamedExpr(expr) = item else { continue };
        let (name, has_name) = match &*expr {
            Expr::Identifier(column) => (column.value.clone(), true),
            Expr::CompoundIdentifier(_) => (expr.to_string(), true),
            other => (other.to_string(), false),
        };
        let unique = unused_name(&name, &mut seen);
        if !has_name || unique != name {
            *item = aliased(expr.clone(), unique);
        }
    }
}

/// Takes `id` or else, as Flink does, the first of `id0`, `id1`... that is free.
pub(crate) fn unused_name(name: &str, taken: &mut HashSet<String>) -> String {
    let gap = if name.ends_with(char::is_alphabetic) { "" } else { "_" };
    let numbered = (0..).map(|copy| format!("{name}{gap}{copy}"));
    let mut candidates = std::iter::once(name.to_owned()).chain(numbered);
    candidates.find(|name| taken.insert(name.clone())).unwrap_or_default()
}

/// After `DISTINCT`, DataFusion finds a named column by its name alone.
fn refer_by_name(key: &mut Expr, items: &[SelectItem]) {
    let name = items.iter().find_map(|item| match item {
        SelectItem::ExprWithAlias { expr, alias } if expr == key => Some(alias),
        _ => None,
    });
    if let Some(name) = name.filter(|_| !matches!(key, Expr::Value(_) | Expr::Identifier(_))) {
        *key = Expr::Identifier(name.clone());
    }
}

/// Makes all of a column's numbers doubles if one is. DataFusion would make them decimals.
fn widen_to_double(values: &mut ast::Values) {
    fn digits(cell: &mut Expr) -> Option<&mut String> {
        match cell {
            Expr::UnaryOp { expr, .. } => digits(expr),
            Expr::Value(ast::ValueWithSpan { value: Value::Number(digits, _), .. }) => Some(digits),
            _ => None,
        }
    }
    for column in 0..values.rows.first().map_or(0, |row| row.content.len()) {
        let cells = values.rows.iter_mut().filter_map(|row| row.content.get_mut(column));
        let (doubles, exact): (Vec<_>, Vec<_>) =
            cells.filter_map(digits).partition(|digits| digits.contains(['e', 'E']));
        if !doubles.is_empty() {
            exact.into_iter().for_each(|digits| digits.push_str("E0"));
        }
    }
}

fn typed_text(text: String, kind: &TypeKind) -> Expr {
    cast(Expr::value(Value::SingleQuotedString(text)), kind)
}

/// Applies the length of a cast's type, which its Arrow type does not carry.
fn fit_to_cast(expr: &mut Expr) {
    let Expr::Cast { data_type, .. } = expr else { return };
    let Some(target) = planned_type(data_type) else { return };
    let number = |number: u32| Expr::value(Value::Number(number.to_string(), false));
    *expr = match target.kind {
        TypeKind::VarChar(length) | TypeKind::VarBinary(length) if length < i32::MAX as u32 => {
            function("_cut", vec![expr.clone(), number(length)])
        }
        TypeKind::Char(length) | TypeKind::Binary(length) => {
            function("_cut_or_pad", vec![expr.clone(), number(length)])
        }
        _ => return,
    };
}
