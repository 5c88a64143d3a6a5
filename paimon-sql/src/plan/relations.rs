//! Opens the tables and files that a query names, each with its own options and version.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, ObjectName, Query, TableFactor, TableVersion, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::tokenizer::Location;
use paimon_core::Table;
use paimon_datafusion::PaimonTableProvider;

use super::{star, time_windows, unnest};
use crate::catalogs::Registered;
use crate::error::{Failure, Result};
use crate::files::{self, Typing};
use crate::syntax::{hinted_options, is_processing_time};
use crate::views::Relation;
use crate::{Options, SqlSession};

/// Marks a name as a position in [`Relations`]. No name in Flink's SQL is quoted this way.
const PLACEHOLDER_QUOTE: char = '[';

/// Numbers the scans that must not be taken for each other, across the views of a query too.
static SCANS: AtomicUsize = AtomicUsize::new(0);

/// The scans that stand behind a query's placeholders.
#[derive(Debug)]
pub(super) struct Relations(Vec<LogicalPlan>);

/// How the names in a query are read.
#[derive(Default)]
pub(crate) struct Scope {
    pub typing: Typing,
    /// For a stored query, the catalog and the database that it is in.
    pub home: Option<[String; 2]>,
    /// How many stored queries it is inside of.
    pub depth: usize,
}

struct Reference {
    name: Vec<Ident>,
    options: Options,
    version: Option<TableVersion>,
}

impl SqlSession {
    /// Replaces each table name in `query` by a placeholder, as planning cannot wait for I/O.
    pub(super) async fn resolve_relations(
        &self,
        query: &mut Query,
        scope: &Scope,
        mut scans: Vec<LogicalPlan>,
    ) -> Result<Relations> {
        let mut collector = Collector { first: scans.len(), ..Collector::default() };
        let _ = query.visit(&mut collector);
        let times: Vec<_> =
            collector.references.iter().filter_map(Reference::lookup_column).collect();
        for reference in collector.references {
            let start = reference.name.first().map_or(Location::empty(), |name| name.span.start);
            let is_file = reference.name.iter().any(|name| name.quote_style == Some('\''));
            let scan = self.scan(reference, scope).await;
            scans.push(scan.map_err(|failure| {
                if is_file || scope.home.is_some() { failure } else { failure.at(start) }
            })?);
        }
        for table in scans.iter().flat_map(tables_in).flatten() {
            if let Some(time) = table.schema().fields.iter().find(|f| times.contains(&f.name)) {
                tracing::warn!(
                    "a lookup join reads its table as it is now, not as of the stored `{}`",
                    time.name
                );
            }
        }
        Ok(Relations(scans))
    }

    async fn scan(&self, reference: Reference, scope: &Scope) -> Result<LogicalPlan> {
        let is_looked_up = reference.is_lookup();
        let Reference { name, mut options, version } = reference;
        let version = version.filter(|_| !is_looked_up);
        options.extend(version.map(|version| self.version_option(version)).transpose()?);
        self.settle_times(&mut options);
        let has_options = !options.is_empty();
        let parts: Vec<_> = name.iter().map(|part| part.value.clone()).collect();
        let provider: Arc<dyn TableProvider> = match &name[..] {
            [path] if path.quote_style == Some('\'') => {
                if has_options {
                    return Err(Failure::invalid(format!(
                        "{path} is a file, so it takes no options or version"
                    )));
                }
                files::open(&path.value, &scope.typing, &self.state).await?
            }
            _ if let Some(table) = self.catalogs.temporary(&parts) => match has_options {
                true => {
                    return Err(Failure::unsupported("a hint or a version on a temporary table"));
                }
                false => table.source()?,
            },
            _ if !has_options
                && let Some(Registered::Provider(provider)) = self.catalogs.registered(&parts) =>
            {
                provider.clone()
            }
            _ => match self.table_or_view(&self.qualified(&parts, scope), options).await? {
                Relation::Table(table) => {
                    let mut provider = PaimonTableProvider::new(table);
                    provider.is_looked_up = is_looked_up;
                    Arc::new(provider)
                }
                Relation::View(view, home) => {
                    let rows = self.plan_view(&view, home, scope.depth).await;
                    let blame = |failure: Failure| match scope.depth {
                        0 => failure.within(format_args!("view {}", parts.join("."))),
                        _ => failure,
                    };
                    let rows = LogicalPlanBuilder::from(rows.map_err(blame)?);
                    return Ok(rows.alias(table_reference(&parts))?.build()?);
                }
            },
        };
        let name = table_reference(&parts);
        let rows = match has_options || scope.home.is_some() {
            true => distinct_scan(name, provider.clone(), SCANS.fetch_add(1, Ordering::Relaxed))?,
            false => LogicalPlanBuilder::scan(name, provider_as_source(provider.clone()), None)?
                .build()?,
        };
        let rows = self.on_session_clock(&parts, rows)?;
        let stored = provider.downcast_ref::<PaimonTableProvider>().map(|it| it.table().schema());
        match self.catalogs.temporary(&parts).map(|table| &table.definition).or(stored) {
            Some(schema) => self.with_computed(rows, schema, &|_| true).await,
            None => Ok(rows),
        }
    }

    /// Flink stores a catalog's name as its own session had it. One unknown here is the query's own.
    pub(super) fn qualified(&self, name: &[String], scope: &Scope) -> Vec<String> {
        match (&scope.home, name) {
            (Some(home), [catalog, rest @ ..])
                if rest.len() == 2 && self.catalogs.get(catalog).is_err() =>
            {
                [&home[..1], rest].concat()
            }
            (Some(home), _) if name.len() < 3 && self.catalogs.registered(name).is_none() => {
                [&home[..3 - name.len()], name].concat()
            }
            _ => name.to_vec(),
        }
    }

    fn version_option(&self, version: TableVersion) -> Result<(String, String)> {
        match version {
            // A tag's name has passed for a number, and one with an `e` in it for a double.
            TableVersion::VersionAsOf(Expr::Cast { expr, .. })
                if let Expr::Value(name) = &*expr
                    && let Some(name) = name.value.clone().into_string() =>
            {
                Ok(("scan.version".into(), name))
            }
            TableVersion::VersionAsOf(version) => Ok(("scan.version".into(), version.to_string())),
            TableVersion::ForSystemTimeAsOf(time) | TableVersion::TimestampAsOf(time) => {
                let millis = self.instant_of(&self.constant(time)?)?;
                Ok(("scan.timestamp-millis".into(), millis.to_string()))
            }
            other => Err(Failure::unsupported(other)),
        }
    }
}

impl Reference {
    /// Whether its `FOR SYSTEM_TIME AS OF` means the time at which each row is joined.
    fn is_lookup(&self) -> bool {
        self.lookup_column().is_some()
            || matches!(&self.version, Some(TableVersion::ForSystemTimeAsOf(time)) if is_processing_time(time))
    }

    fn lookup_column(&self) -> Option<String> {
        match self.version.as_ref()? {
            TableVersion::ForSystemTimeAsOf(Expr::Identifier(column)) => Some(column.value.clone()),
            TableVersion::ForSystemTimeAsOf(Expr::CompoundIdentifier(parts)) => {
                parts.last().map(|column| column.value.clone())
            }
            _ => None,
        }
    }
}

fn placeholder(position: usize) -> ObjectName {
    ObjectName::from(vec![Ident::with_quote(PLACEHOLDER_QUOTE, position.to_string())])
}

/// Names one of the plans that are given to [`SqlSession::plan_over`].
pub(crate) fn bound(position: usize) -> TableFactor {
    crate::syntax::build::table(placeholder(position))
}

pub(crate) fn table_reference(name: &[String]) -> TableReference {
    match name {
        [catalog, database, table] => TableReference::full(&**catalog, &**database, &**table),
        [database, table] => TableReference::partial(&**database, &**table),
        _ => TableReference::bare(name.join(".")),
    }
}

/// DataFusion takes two scans of one name for the same rows, so this one's name has a `mark`.
pub(crate) fn distinct_scan(
    name: TableReference,
    provider: Arc<dyn TableProvider>,
    mark: impl std::fmt::Display,
) -> Result<LogicalPlan> {
    let distinct = TableReference::bare(format!("{}#{mark}", name.table()));
    Ok(LogicalPlanBuilder::scan(distinct, provider_as_source(provider), None)?
        .alias(name)?
        .build()?)
}

/// The Paimon tables that a plan reads, other than as the target of an edit.
pub(crate) fn tables_in(plan: &LogicalPlan) -> Result<Vec<Table>> {
    let mut tables = Vec::new();
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && let Ok(provider) = source_as_provider(&scan.source)
            && let Some(provider) = provider.downcast_ref::<PaimonTableProvider>()
            && !provider.is_edited()
        {
            tables.push(provider.table().clone());
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(tables)
}

/// The names by which a query refers to tables and views, where they were typed.
pub(crate) fn table_names(query: &Query) -> Vec<Vec<Ident>> {
    let mut collector = Collector::default();
    let _ = query.clone().visit(&mut collector);
    let names = collector.references.into_iter().map(|reference| reference.name);
    names.filter(|name| name.first().is_some_and(|first| first.quote_style != Some('\''))).collect()
}

#[derive(Default)]
struct Collector {
    /// The position of the first reference among the scans.
    first: usize,
    references: Vec<Reference>,
    /// For each enclosing query, the names that its `WITH` defines and from where each holds.
    scopes: Vec<Vec<(String, Location)>>,
}

impl Collector {
    fn is_defined_by_with(&self, name: &[Ident]) -> bool {
        let [name] = name else { return false };
        let mut defined = self.scopes.iter().flatten();
        defined.any(|(known, from)| *known == name.value && *from <= name.span.start)
    }
}

impl VisitorMut for Collector {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        let defined = query.with.iter().flat_map(|with| {
            with.cte_tables.iter().map(|cte| {
                let from = if with.recursive {
                    cte.alias.name.span
                } else {
                    cte.closing_paren_token.0.span
                };
                (cte.alias.name.value.clone(), from.end)
            })
        });
        self.scopes.push(defined.collect());
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.scopes.pop();
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, args: None, with_hints, version, .. } = factor {
            let parts: Vec<_> = name.0.iter().filter_map(|part| part.as_ident().cloned()).collect();
            let is_bound = parts.iter().any(|part| part.quote_style == Some(PLACEHOLDER_QUOTE));
            if !is_bound && !self.is_defined_by_with(&parts) {
                *name = placeholder(self.first + self.references.len());
                let options = hinted_options(std::mem::take(with_hints));
                self.references.push(Reference { name: parts, options, version: version.take() });
            }
        }
        ControlFlow::Continue(())
    }
}

impl RelationPlanner for Relations {
    fn plan_relation(
        &self,
        mut relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> datafusion::error::Result<RelationPlanning> {
        if let Some(windows) = time_windows::plan(&relation, context)? {
            return Ok(RelationPlanning::Planned(Box::new(windows)));
        }
        if let Some(rows) = unnest::plan(&relation, context)? {
            let alias = match relation {
                TableFactor::NestedJoin { alias, .. } => alias,
                _ => None,
            };
            return Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(rows, alias))));
        }
        if let TableFactor::Derived { lateral: false, subquery, alias, .. } = &mut relation
            && let Some(columns) = star::take_out(subquery)
        {
            let alias = alias.take();
            let planned =
                PlannedRelation::new(star::put_back(context.plan(relation)?, &columns)?, alias);
            return Ok(RelationPlanning::Planned(Box::new(planned)));
        }
        if let TableFactor::Table { name, alias, with_hints, version, .. } = &relation {
            if !with_hints.is_empty() || version.is_some() {
                return datafusion::common::plan_err!(
                    "`{name}` is not a table, so it takes no options or version"
                );
            }
            if let Some(placeholder) = name.0.first().and_then(|part| part.as_ident())
                && placeholder.quote_style == Some(PLACEHOLDER_QUOTE)
                && let Some(scan) =
                    placeholder.value.parse().ok().and_then(|at: usize| self.0.get(at))
            {
                let planned = PlannedRelation::new(scan.clone(), alias.clone());
                return Ok(RelationPlanning::Planned(Box::new(planned)));
            }
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}
