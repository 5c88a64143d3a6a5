//! Which table a name means in a clause of `MERGE` that sees only one of the two.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{Expr, Ident, Query, VisitMut, VisitorMut};

use crate::error::{Failure, Result, no_such_column};
use crate::syntax::{Action, Clause};

/// The target or the source.
pub(crate) struct Side {
    role: &'static str,
    pub rows: LogicalPlan,
    /// Each with the name of its table.
    columns: Vec<(String, String)>,
    /// By the column's name.
    positions: HashMap<String, Vec<usize>>,
}

impl Side {
    /// Every column of the `rows` must be of a table.
    pub(crate) fn of(rows: LogicalPlan, role: &'static str) -> Self {
        let (mut columns, mut positions) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for (table, field) in rows.schema().iter() {
            positions.entry(field.name().clone()).or_default().push(columns.len());
            columns.push((table.map_or("", |table| table.table()).into(), field.name().clone()));
        }
        Self { role, rows, columns, positions }
    }

    /// Those of the columns with this name, in one table or in any.
    pub(super) fn positions(&self, table: Option<&str>, name: &str) -> impl Iterator<Item = usize> {
        let all = self.positions.get(name).into_iter().flatten().copied();
        all.filter(move |at| table.is_none_or(|table| table == self.columns[*at].0))
    }

    /// Whether it names a column or a table.
    pub(super) fn knows(&self, name: &str) -> bool {
        self.positions.contains_key(name) || self.is_named(name)
    }

    /// As in Spark, another case will do if no column has exactly this name.
    pub(crate) fn column(&self, name: &str) -> Result<Expr> {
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
        self.positions(None, name).next().map(|at| &self.columns[at])
    }

    fn is_named(&self, name: &str) -> bool {
        self.columns.iter().any(|(table, _)| table == name)
    }
}

/// The table, if it is given, and the column of an expression that is only a name.
pub(super) fn plain_name(expr: &Expr) -> Option<(Option<&str>, &str)> {
    match expr {
        Expr::Identifier(name) => Some((None, &name.value)),
        Expr::CompoundIdentifier(parts) if parts.len() == 2 => {
            Some((Some(&parts[0].value), &parts[1].value))
        }
        _ => None,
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
