//! Which table a name means in a clause of `MERGE` that sees only one of the two.

use std::ops::ControlFlow;

use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{Expr, Ident, Query, VisitMut, VisitorMut};

use crate::error::{Failure, Result, no_such_column};
use crate::syntax::{Action, Clause};

/// The target or the source.
pub(super) struct Side {
    role: &'static str,
    /// Each with the name of its table.
    columns: Vec<(String, String)>,
}

impl Side {
    pub(super) fn of(rows: &LogicalPlan, role: &'static str) -> Self {
        let columns = rows.schema().iter();
        let columns = columns
            .filter_map(|(table, field)| Some((table?.table().to_owned(), field.name().clone())));
        Self { role, columns: columns.collect() }
    }

    /// As in Spark, another case will do if no column has exactly this name.
    pub(super) fn column(&self, name: &str) -> Result<Expr> {
        let alike = || self.columns.iter().find(|(_, known)| known.eq_ignore_ascii_case(name));
        match self.find(name).or_else(alike) {
            Some((table, column)) => Ok(Expr::CompoundIdentifier(
                [table, column].map(|n| Ident::with_quote('`', n)).into(),
            )),
            None => {
                let known = self.columns.iter().map(|(_, known)| known.as_str());
                Err(no_such_column(name, name, known).within(format_args!("the {}", self.role)))
            }
        }
    }

    /// Makes the clause's names mean this side's columns, and refuses those of the `absent` side.
    pub(super) fn confine(&self, clause: &mut Clause, absent: &Self) -> Result<()> {
        let mut exprs: Vec<&mut Expr> = clause.condition.iter_mut().collect();
        match &mut clause.action {
            Action::Update(set) => exprs.extend(set.iter_mut().flatten().map(|(_, value)| value)),
            Action::Insert { values, .. } => exprs.extend(values.iter_mut().flatten()),
            Action::Delete => {}
        }
        let mut qualifier = Qualifier { present: self, absent, depth: 0 };
        let mut outcomes = exprs.into_iter().map(|expr| expr.visit(&mut qualifier));
        outcomes.find_map(ControlFlow::break_value).map_or(Ok(()), Err)
    }

    fn find(&self, name: &str) -> Option<&(String, String)> {
        self.columns.iter().find(|(_, column)| column == name)
    }

    fn is_named(&self, name: &str) -> bool {
        self.columns.iter().any(|(table, _)| table == name)
    }
}

struct Qualifier<'a> {
    present: &'a Side,
    absent: &'a Side,
    /// Within a subquery, a name may be of the subquery's own tables.
    depth: usize,
}

impl VisitorMut for Qualifier<'_> {
    type Break = Failure;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Failure> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Failure> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Failure> {
        let parts = match expr {
            Expr::Identifier(name) if self.depth == 0 => vec![name.clone()],
            Expr::CompoundIdentifier(parts) if self.depth == 0 => parts.clone(),
            _ => return ControlFlow::Continue(()),
        };
        let Some(first) = parts.first() else { return ControlFlow::Continue(()) };
        let names_table = |side: &Side| parts.len() > 1 && side.is_named(&first.value);
        if names_table(self.present) {
            return ControlFlow::Continue(());
        }
        let own = self.present.find(&first.value).filter(|_| !names_table(self.absent));
        if let Some((table, _)) = own {
            let table = Ident::with_quote_and_span('`', first.span, table);
            *expr = Expr::CompoundIdentifier([vec![table], parts].concat());
        } else if names_table(self.absent) || self.absent.find(&first.value).is_some() {
            let message =
                format!("`{expr}` is of the {}, which has no row in this clause", self.absent.role);
            return ControlFlow::Break(Failure::invalid(message).at(first.span.start));
        }
        ControlFlow::Continue(())
    }
}
