//! The functions of a session. A name that Flink defines has Flink's meaning or is refused; then
//! come Spark's names, and then DataFusion's.

pub(crate) mod aggregates;
pub(crate) mod collections;
mod manual;
pub(crate) mod numbers;
pub(crate) mod scalar;
pub(crate) mod text;
pub(crate) mod time;

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
pub use manual::{functions_page, procedures_page};
pub use scalar::Declared;
pub(crate) use scalar::Scalar;

/// What a session registers, `SHOW FUNCTIONS` lists and the manual's page says.
pub(crate) struct Declaration {
    /// In lower case, the usual one first. One that starts with `_` is only for plans to call.
    pub names: &'static [&'static str],
    /// Such as `LPAD(text, length, padding)`.
    pub usage: &'static str,
    /// One sentence. For a function that is refused, what to write in its place.
    pub about: &'static str,
    pub body: Body,
}

pub(crate) enum Body {
    Scalar(Scalar),
    /// Makes the function under the name that it is given.
    Aggregate(fn(&'static str) -> AggregateUDF),
    /// DataFusion's scalar or aggregate function of this name has Flink's meaning and type.
    Stock(&'static str),
    /// The parser or the planner turns it into something else.
    Syntax,
    Refused,
}

pub(crate) const FAMILIES: [(&str, &[&[Declaration]]); 5] = [
    ("Text and JSON", text::FUNCTIONS),
    ("Numbers, conditions and casts", numbers::FUNCTIONS),
    ("Dates and times", time::FUNCTIONS),
    ("Arrays, maps and rows", collections::FUNCTIONS),
    ("Aggregates and windows", aggregates::FUNCTIONS),
];

/// Each name, with its declaration.
pub(crate) fn declarations() -> impl Iterator<Item = (&'static str, &'static Declaration)> {
    let all = FAMILIES.into_iter().flat_map(|(_, groups)| groups.iter().copied().flatten());
    all.flat_map(|declaration| declaration.names.iter().map(move |name| (*name, declaration)))
}

/// Those of the functions that a statement may call.
pub(crate) fn callable_names(state: &SessionState) -> BTreeSet<String> {
    let registered = state.scalar_functions().keys().chain(state.aggregate_functions().keys());
    let mut names = BTreeSet::from_iter(registered.chain(state.window_functions().keys()).cloned());
    for (name, declaration) in declarations() {
        match declaration.body {
            Body::Refused => names.remove(name),
            _ => names.insert(name.to_owned()),
        };
    }
    names.retain(|name| !name.starts_with('_'));
    names
}

/// The scalar function that is written here under this name.
pub fn scalar_function(name: &str) -> Option<Arc<ScalarUDF>> {
    let (name, declaration) = declarations().find(|(own, _)| *own == name)?;
    Declared::function(name, declaration)
}

/// The aggregate function that is written here under this name.
pub fn aggregate_function(name: &str) -> Option<Arc<AggregateUDF>> {
    declarations().find_map(|(own, declaration)| match declaration.body {
        Body::Aggregate(make) if own == name => Some(Arc::new(make(own))),
        _ => None,
    })
}

/// Puts the declared functions in the place of DataFusion's.
pub(crate) fn register(state: &mut SessionState) -> datafusion::error::Result<()> {
    let (scalars, aggregates) =
        (state.scalar_functions().clone(), state.aggregate_functions().clone());
    for (name, declaration) in declarations() {
        match declaration.body {
            Body::Aggregate(make) => drop(state.register_udaf(Arc::new(make(name)))?),
            Body::Stock(own) if own != name => match (scalars.get(own), aggregates.get(own)) {
                (Some(scalar), _) => {
                    state.register_udf(Arc::new((**scalar).clone().with_aliases([name])))?;
                }
                (_, Some(aggregate)) => {
                    state.register_udaf(Arc::new((**aggregate).clone().with_aliases([name])))?;
                }
                _ => return datafusion::common::internal_err!("DataFusion has no `{own}`"),
            },
            _ => {}
        }
    }
    // Last, because an alias above brings its function's other names back.
    for (name, declaration) in declarations() {
        if let Some(function) = Declared::function(name, declaration) {
            state.register_udf(function)?;
        }
    }
    Ok(())
}
