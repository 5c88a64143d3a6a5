//! Puts a function's body in the place of a call, so that every name keeps its meaning.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow::{self, Break, Continue};

use datafusion::execution::SessionState;
use datafusion::logical_expr::Volatility;
use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectNamePart, Query,
    Select, SetExpr, Spanned, TableFactor, Value, Visit, VisitMut, Visitor, VisitorMut,
    visit_expressions, visit_expressions_mut,
};

use crate::error::{Failure, Result};
use crate::syntax::build::cast;
use crate::syntax::{Name, SqlFunction};

/// A name in lower case, and whether it is that of a built-in function.
type IsBuiltIn<'a> = &'a dyn Fn(&str) -> bool;

fn name_of(call: &Function) -> Name {
    let mut name =
        Vec::from_iter(call.name.0.iter().filter_map(|part| Some(part.as_ident()?.value.clone())));
    if let Some(own) = name.last_mut() {
        *own = own.to_lowercase();
    }
    name
}

pub(super) fn called_names(query: &Query, is_built_in: IsBuiltIn) -> BTreeSet<Name> {
    let mut names = BTreeSet::new();
    let _ = visit_expressions(query, |expr| {
        if let Expr::Function(call) = expr {
            names.insert(name_of(call));
        }
        Continue::<()>(())
    });
    names.retain(|name| !matches!(&name[..], [own] if is_built_in(own)));
    names
}

/// Makes the calls in a body mean the functions of its own database.
pub(super) fn qualify_calls(body: &mut Expr, database: &str, is_built_in: IsBuiltIn) {
    let _ = visit_expressions_mut(body, |expr| {
        if let Expr::Function(call) = expr
            && matches!(&name_of(call)[..], [own] if !is_built_in(own))
        {
            call.name.0.insert(0, ObjectNamePart::Identifier(Ident::with_quote('`', database)));
        }
        Continue::<()>(())
    });
}

/// The body with a null for each parameter, except for the one `kept` inside of subqueries. Says
/// whether that is there.
pub(super) fn nulls_for_parameters(function: &SqlFunction, kept: Option<&str>) -> (Expr, bool) {
    let nulls = vec![Expr::value(Value::Null); function.parameters.len()];
    let mut filler = Filler { kept, ..Filler::new(function, &nulls) };
    (filler.body(), filler.has_kept)
}

/// Replaces the parameters of a body by their values.
struct Filler<'a> {
    function: &'a SqlFunction,
    values: &'a [Expr],
    /// How often each has been put in.
    uses: Vec<usize>,
    kept: Option<&'a str>,
    has_kept: bool,
    depth: usize,
}

impl<'a> Filler<'a> {
    fn new(function: &'a SqlFunction, values: &'a [Expr]) -> Self {
        Self {
            function,
            values,
            uses: vec![0; values.len()],
            kept: None,
            has_kept: false,
            depth: 0,
        }
    }

    fn body(&mut self) -> Expr {
        let mut body = self.function.body.clone();
        let _ = VisitMut::visit(&mut body, self);
        match &self.function.result {
            Some(result) => cast(body, &result.kind),
            None => Expr::Nested(Box::new(body)),
        }
    }
}

impl VisitorMut for Filler<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth += 1;
        Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth -= 1;
        Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        let (Expr::Identifier(name), parameters) = (&*expr, &self.function.parameters) else {
            return Continue(());
        };
        if self.depth > 0 && self.kept == Some(&name.value) {
            self.has_kept = true;
        } else if let Some(at) = parameters.iter().position(|it| it.name == name.value) {
            self.uses[at] += 1;
            *expr = cast(self.values[at].clone(), &parameters[at].data_type.kind);
        }
        Continue(())
    }
}

pub(super) fn inline(
    query: &mut Query,
    functions: &BTreeMap<Name, SqlFunction>,
    state: &SessionState,
) -> Result<()> {
    VisitMut::visit(query, &mut Inliner { functions, state, around: Vec::new() })
        .break_value()
        .map_or(Ok(()), Err)
}

struct Inliner<'a> {
    functions: &'a BTreeMap<Name, SqlFunction>,
    state: &'a SessionState,
    /// For each enclosing `SELECT`, the names of its relations.
    around: Vec<Vec<Option<Ident>>>,
}

impl Inliner<'_> {
    fn expanded(&self, call: &Function, function: &SqlFunction) -> Result<Expr> {
        let mut values = values(call, function)?;
        let mut inner = Relations::default();
        let _ = Visit::visit(&function.body, &mut inner);
        if !inner.0.is_empty() {
            values.iter_mut().try_for_each(|value| self.qualify(value, &inner))?;
        }
        let mut filler = Filler::new(function, &values);
        let body = filler.body();
        match values
            .iter()
            .zip(&filler.uses)
            .find(|(value, uses)| **uses > 1 && self.is_random(value))
        {
            Some(_) => Err(Failure::invalid(
                "it uses an argument twice, so compute a random one in a subquery first",
            )),
            None => Ok(body),
        }
    }

    /// Within the body's query, a bare name could be taken for a column of that query's tables.
    fn qualify(&self, value: &mut Expr, inner: &Relations) -> Result<()> {
        let only = match self.around.last().map(Vec::as_slice) {
            Some([Some(only)]) => Some(only),
            _ => None,
        };
        let is_around =
            |name: &Ident| self.around.iter().flatten().flatten().any(|it| it.value == name.value);
        let outcome = visit_expressions_mut(value, |expr| {
            let mut parts = match expr {
                Expr::Identifier(name) => vec![name.clone()],
                Expr::CompoundIdentifier(parts) => parts.clone(),
                Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } => {
                    return Break(());
                }
                _ => return Continue(()),
            };
            if let Some(only) = only.filter(|_| parts.len() == 1 || !is_around(&parts[0])) {
                parts.insert(0, only.clone());
            }
            if parts.len() == 1 || inner.0.contains(&parts[0].value) {
                return Break(());
            }
            *expr = Expr::CompoundIdentifier(parts);
            Continue(())
        });
        match outcome {
            Continue(()) => Ok(()),
            Break(()) => Err(Failure::invalid(
                "it has a query, so its arguments take no subquery, and name a column as `alias.column`, \
                 with an alias that is not among the function's tables",
            )),
        }
    }

    fn is_random(&self, value: &Expr) -> bool {
        let is_volatile = |call: &Function| {
            let function = self.state.scalar_functions().get(&name_of(call).concat());
            function.is_some_and(|function| function.signature().volatility == Volatility::Volatile)
        };
        let found = visit_expressions(value, |expr| match expr {
            Expr::Function(call) if is_volatile(call) => Break(()),
            _ => Continue(()),
        });
        found.is_break()
    }

    fn enter(&mut self, select: Option<&Select>) -> ControlFlow<Failure> {
        let from = select.into_iter().flat_map(|select| &select.from);
        let relations = from.flat_map(|from| {
            [&from.relation].into_iter().chain(from.joins.iter().map(|join| &join.relation))
        });
        self.around.push(relations.map(|relation| relation_name(relation).cloned()).collect());
        Continue(())
    }

    fn leave(&mut self) -> ControlFlow<Failure> {
        self.around.pop();
        Continue(())
    }
}

impl VisitorMut for Inliner<'_> {
    type Break = Failure;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Failure> {
        self.enter(if let SetExpr::Select(select) = &*query.body { Some(select) } else { None })
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Failure> {
        self.leave()
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Failure> {
        self.enter(Some(select))
    }

    fn post_visit_select(&mut self, _: &mut Select) -> ControlFlow<Failure> {
        self.leave()
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Failure> {
        if let Expr::Function(call) = expr
            && let Some(function) = self.functions.get(&name_of(call))
        {
            match self.expanded(call, function) {
                Ok(body) => *expr = body,
                Err(failure) => {
                    return Break(
                        failure
                            .within(format_args!("function {}", call.name))
                            .at(call.name.span().start),
                    );
                }
            }
        }
        Continue(())
    }
}

/// The arguments in the order of the parameters, with the defaults of those that are left out.
fn values(call: &Function, function: &SqlFunction) -> Result<Vec<Expr>> {
    let parameters = &function.parameters;
    let misfit = || {
        let usage = parameters.iter().map(|it| format!("{} {}", it.name, it.data_type.kind));
        Failure::invalid(format!("it takes ({})", Vec::from_iter(usage).join(", ")))
    };
    let FunctionArguments::List(list) = &call.args else { return Err(misfit()) };
    if call.over.is_some()
        || call.filter.is_some()
        || list.duplicate_treatment.is_some()
        || !list.clauses.is_empty()
    {
        return Err(Failure::invalid("it is no aggregate"));
    }
    let mut given = vec![None; parameters.len()];
    for (position, argument) in list.args.iter().enumerate() {
        let (position, value) = match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => (Some(position), value),
            FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
                (parameters.iter().position(|it| it.name == name.value), value)
            }
            _ => return Err(misfit()),
        };
        let place = position.and_then(|at| given.get_mut(at)).filter(|place| place.is_none());
        *place.ok_or_else(misfit)? = Some(value);
    }
    let values =
        given.into_iter().zip(parameters).map(|(value, it)| value.or(it.default.as_ref()).cloned());
    values.collect::<Option<_>>().ok_or_else(misfit)
}

/// `None` for one without a name, such as a file or the rows that an edit is planned over.
fn relation_name(relation: &TableFactor) -> Option<&Ident> {
    match relation {
        TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. } => Some(&alias.name),
        TableFactor::Table { name, .. } => name
            .0
            .last()?
            .as_ident()
            .filter(|name| matches!(name.quote_style, None | Some('`' | '"'))),
        _ => None,
    }
}

/// The names of all relations in a body.
#[derive(Default)]
struct Relations(Vec<String>);

impl Visitor for Relations {
    type Break = ();

    fn pre_visit_table_factor(&mut self, relation: &TableFactor) -> ControlFlow<()> {
        self.0.push(relation_name(relation).map(|name| name.value.clone()).unwrap_or_default());
        Continue(())
    }
}
