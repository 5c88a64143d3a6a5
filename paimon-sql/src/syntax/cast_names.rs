//! Keeps apart the expressions that differ only in their casts, such as `MIN(t)` and
//! `MIN(CAST(t AS DATE))`. DataFusion names a column after its expression, less the casts.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, GroupByExpr, Select, Value, Visit, VisitMut, Visitor, visit_expressions,
    visit_expressions_mut,
};

use super::dialect::function;
use crate::functions::numbers::casts::NAMED_CAST;

/// Puts each cast of a column into a call that names its type, if two names would be alike.
pub(super) fn tell_apart<T: Visit + VisitMut>(tree: &mut T) {
    let has_cast = visit_expressions(tree, |expr| match expr {
        Expr::Cast { .. } => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    if has_cast.is_continue() || Visit::visit(tree, &mut Names::default()).is_continue() {
        return;
    }
    let _ = visit_expressions_mut(tree, |expr| {
        if let Expr::Cast { kind, expr: value, data_type, .. } = &*expr
            && !matches!(**value, Expr::Value(_))
            && !super::is_processing_time(expr)
        {
            let name = Expr::value(Value::SingleQuotedString(format!("{kind:?} {data_type}")));
            *expr = function(NAMED_CAST, vec![expr.clone(), name]);
        }
        ControlFlow::<()>::Continue(())
    });
}

/// The calls and the keys of groups, by their text without casts. It stops at the first clash.
#[derive(Default)]
struct Names(HashMap<String, String>);

impl Names {
    fn add(&mut self, expr: &Expr) -> ControlFlow<()> {
        let mut bare = expr.clone();
        let _ = visit_expressions_mut(&mut bare, |part| {
            match part {
                Expr::Cast { expr: inner, .. } | Expr::Nested(inner) => *part = (**inner).clone(),
                Expr::CompoundIdentifier(names) if let Some(last) = names.last() => {
                    *part = Expr::Identifier(last.clone());
                }
                _ => {}
            }
            ControlFlow::<()>::Continue(())
        });
        let (name, whole) = (bare.to_string().replace('`', "").to_lowercase(), expr.to_string());
        match *self.0.entry(name).or_insert_with(|| whole.clone()) == whole {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        }
    }
}

impl Visitor for Names {
    type Break = ();

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        let GroupByExpr::Expressions(keys, _) = &select.group_by else {
            return ControlFlow::Continue(());
        };
        keys.iter().try_for_each(|key| match key {
            Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) => {
                sets.iter().flatten().try_for_each(|key| self.add(key))
            }
            _ => self.add(key),
        })
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        match expr {
            Expr::Function(_) => self.add(expr),
            _ => ControlFlow::Continue(()),
        }
    }
}
