//! Opens the tables and files that a query names, each with its own options and version.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::catalog::TableProvider;
use datafusion::common::{ScalarValue, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, ObjectName, Query, TableFactor, TableVersion, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::tokenizer::Location;

use crate::PaimonTableProvider;
use crate::sql::catalogs::Registered;
use crate::sql::error::{Failure, Result};
use crate::sql::files::{self, Typing};
use crate::sql::syntax::hinted_options;
use crate::sql::{Options, SqlSession};

/// Marks a name as a position in [`Relations`]. No name in Flink's SQL is quoted this way.
const PLACEHOLDER_QUOTE: char = '[';

/// The scans that stand behind a query's placeholders.
#[derive(Debug)]
pub(super) struct Relations(Vec<LogicalPlan>);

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
        typing: Typing,
    ) -> Result<Relations> {
        let mut collector = Collector::default();
        let _ = query.visit(&mut collector);
        let mut scans = Vec::new();
        for reference in collector.references {
            scans.push(self.scan(reference, scans.len(), typing).await?);
        }
        Ok(Relations(scans))
    }

    async fn scan(
        &self,
        reference: Reference,
        position: usize,
        typing: Typing,
    ) -> Result<LogicalPlan> {
        let Reference { name, mut options, version } = reference;
        options.extend(version.map(|version| self.version_option(version)).transpose()?);
        let has_options = !options.is_empty();
        let parts: Vec<_> = name.iter().map(|part| part.value.clone()).collect();
        let provider: Arc<dyn TableProvider> = match &name[..] {
            [path] if path.quote_style == Some('\'') => {
                if has_options {
                    return Err(Failure::invalid(format!(
                        "{path} is a file, so it takes no options or version"
                    )));
                }
                files::open(&path.value, typing, &self.state).await?
            }
            _ if !has_options
                && let Some(Registered::Provider(provider)) = self.catalogs.registered(&parts) =>
            {
                provider.clone()
            }
            _ => Arc::new(PaimonTableProvider::new(self.catalogs.table(&parts, options).await?)),
        };
        let name = match &parts[..] {
            [catalog, database, table] => TableReference::full(&**catalog, &**database, &**table),
            [database, table] => TableReference::partial(&**database, &**table),
            _ => TableReference::bare(parts.join(".")),
        };
        let source = provider_as_source(provider);
        if !has_options {
            return Ok(LogicalPlanBuilder::scan(name, source, None)?.build()?);
        }
        // DataFusion takes two scans of one name for the same rows.
        let distinct = TableReference::bare(format!("{}#{position}", name.table()));
        Ok(LogicalPlanBuilder::scan(distinct, source, None)?.alias(name)?.build()?)
    }

    fn version_option(&self, version: TableVersion) -> Result<(String, String)> {
        match version {
            TableVersion::VersionAsOf(version) => Ok(("scan.version".into(), version.to_string())),
            TableVersion::ForSystemTimeAsOf(Expr::Identifier(_) | Expr::CompoundIdentifier(_)) => {
                Err(Failure::unsupported("a lookup join (FOR SYSTEM_TIME AS OF a column)"))
            }
            TableVersion::ForSystemTimeAsOf(time) | TableVersion::TimestampAsOf(time) => {
                let millis = DataType::Timestamp(TimeUnit::Millisecond, None);
                match self.constant(time)?.cast_to(&millis)? {
                    ScalarValue::TimestampMillisecond(Some(millis), _) => {
                        Ok(("scan.timestamp-millis".into(), millis.to_string()))
                    }
                    _ => Err(Failure::invalid("AS OF needs a time, not NULL")),
                }
            }
            other => Err(Failure::unsupported(other)),
        }
    }
}

#[derive(Default)]
struct Collector {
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
            if !self.is_defined_by_with(&parts) {
                let position = self.references.len().to_string();
                *name = ObjectName::from(vec![Ident::with_quote(PLACEHOLDER_QUOTE, position)]);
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
        relation: TableFactor,
        _: &mut dyn RelationPlannerContext,
    ) -> datafusion::error::Result<RelationPlanning> {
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
