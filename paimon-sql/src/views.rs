//! Views, and the text in which they and materialized tables keep their queries.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::tokenizer::Token;
use futures::future::BoxFuture;
use paimon_core::{Catalog, ErrorKind, Field, Identifier, Table, View};

use super::catalogs::Registered;
use super::error::{Failure, Result, tolerate};
use super::plan::{Scope, table_names, with_distinct_names};
use super::show::{quoted, text};
use super::syntax::{Command, CreateView, QueryText};
use super::table_options::Access;
use super::{Options, Script, SqlSession};

/// Views that lead back to themselves would never end.
const DEEPEST: usize = 16;

pub(super) enum Relation {
    Table(Table),
    /// With the catalog and the database that its names are relative to.
    View(View, [String; 2]),
}

/// Plans a stored view for a `SessionContext` of your own. Give it to
/// [`with_views`](paimon_datafusion::PaimonCatalogProvider::with_views).
pub fn plan_view(
    catalog: Arc<dyn Catalog>,
    name: Identifier,
) -> BoxFuture<'static, paimon_core::Result<LogicalPlan>> {
    Box::pin(async move {
        let (session, name) = (SqlSession::new(catalog), [name.database, name.table]);
        let view = session.stored_view(&name).await?;
        Ok(session.plan_view(&view, session.catalogs.home_of(&name)?, 0).await?)
    })
}

impl SqlSession {
    pub(super) async fn table_or_view(
        &self,
        name: &[String],
        options: Options,
    ) -> Result<Relation> {
        let has_options = !options.is_empty();
        let options = self.catalogs.options_for(name, options, Access::Read);
        let (view, home) =
            match (self.catalogs.registered(name), self.catalogs.table(name, options).await) {
                (Some(Registered::View(view, home)), _) => (view.clone(), home.clone()),
                (None, Err(missing)) if missing.0.kind() == ErrorKind::NotFound => match self
                    .stored_view(name)
                    .await
                {
                    Err(failure) if failure.0.kind() == ErrorKind::NotFound => return Err(missing),
                    found => (found?, self.catalogs.home_of(name)?),
                },
                (_, table) => return table.map(Relation::Table),
            };
        match has_options {
            true => Err(Failure::invalid(format!(
                "`{}` is a view, so it takes no options or version",
                name.join(".")
            ))),
            false => Ok(Relation::View(view, home)),
        }
    }

    async fn stored_view(&self, name: &[String]) -> Result<View> {
        let (catalog, identifier) = self.catalogs.locate(name)?;
        Ok(catalog.view(&identifier).await?)
    }

    pub(super) async fn plan_view(
        &self,
        view: &View,
        home: [String; 2],
        depth: usize,
    ) -> Result<LogicalPlan> {
        let rows = self.plan_stored(&view.query, home, depth).await?;
        let found = rows.schema().columns();
        // `SELECT *` gains the columns that its table does, and a view keeps those that it had.
        let by_name =
            |field: &Field| found.iter().find(|column| column.name == field.name).cloned();
        let columns = match view.columns.iter().map(by_name).collect::<Option<Vec<_>>>() {
            Some(named) if found.len() != view.columns.len() => named,
            _ if found.len() == view.columns.len() => found,
            _ => return Err(Failure::invalid("its query no longer gives the view's columns")),
        };
        let renamed = columns
            .into_iter()
            .zip(&view.columns)
            .map(|(column, field)| Expr::Column(column).alias(&field.name));
        Ok(LogicalPlanBuilder::from(rows).project(renamed)?.build()?)
    }

    pub(super) async fn plan_stored(
        &self,
        query: &str,
        home: [String; 2],
        depth: usize,
    ) -> Result<LogicalPlan> {
        if depth > DEEPEST {
            return Err(Failure::invalid("views refer to each other in a circle"));
        }
        let mut statements = Script::new(query);
        match (statements.next().transpose()?.map(|statement| statement.command), statements.next())
        {
            (Some(Command::Query(query)), None) => {
                let scope = Scope { home: Some(home), depth: depth + 1, ..Scope::default() };
                with_distinct_names(Box::pin(self.plan_with(query, &scope, Vec::new())).await?)
            }
            _ => Err(Failure::invalid("its stored text is not one query")),
        }
    }

    /// The query with each table named so that it means the same in `home`, in any session.
    pub(super) fn stored_text(&self, query: &QueryText, home: &[String; 2]) -> Result<String> {
        let (names, mut spelled) = (table_names(&query.query), String::new());
        for token in &query.tokens {
            if let Some(name) = names.iter().find(|name| name[0].span.start == token.span.start) {
                let parts: Vec<_> = name.iter().map(|part| part.value.clone()).collect();
                if self.catalogs.registered(&parts).is_some() {
                    return Err(Failure::invalid(format!(
                        "a stored query cannot use the temporary `{}`",
                        parts[0]
                    )));
                }
                let [catalog, database] = self.catalogs.home_of(&parts)?;
                if parts.len() < 3 && catalog != home[0] {
                    spelled += &format!("{}.", quoted(&catalog));
                }
                if parts.len() < 2 {
                    spelled += &format!("{}.", quoted(&database));
                }
            }
            spelled += &spelling(&token.token);
        }
        Ok(spelled.trim().to_owned())
    }

    pub(super) async fn create_view(&mut self, statement: CreateView) -> Result<()> {
        let CreateView { name, is_temporary, replaces, if_not_exists, columns, comment, query } =
            statement;
        let rows = with_distinct_names(self.plan_query(query.query.clone()).await?)?;
        let fields = rows.schema().fields().iter().map(|column| Field::from_arrow(column));
        let mut view = View::new("", fields.collect::<Result<_, _>>()?);
        view.comment = comment;
        if let Some(names) = columns {
            if names.len() != view.columns.len() {
                let (given, found) = (names.len(), view.columns.len());
                return Err(Failure::invalid(format!(
                    "the view names {given} columns, but its query has {found}"
                )));
            }
            view.columns.iter_mut().zip(names).for_each(|(field, name)| field.name = name);
        }
        if is_temporary {
            view.query = String::from_iter(query.tokens.iter().map(|token| spelling(&token.token)))
                .trim()
                .to_owned();
            return self.add_temporary_view(name, view, replaces, if_not_exists);
        }
        view.query = self.stored_text(&query, &self.catalogs.home_of(&name)?)?;
        let (catalog, identifier) = self.catalogs.locate(&name)?;
        if replaces {
            tolerate(catalog.drop_view(&identifier).await, ErrorKind::NotFound, true)?;
        }
        tolerate(
            catalog.create_view(&identifier, view).await,
            ErrorKind::AlreadyExists,
            if_not_exists,
        )
        .map(drop)
    }

    fn add_temporary_view(
        &mut self,
        name: Vec<String>,
        view: View,
        replaces: bool,
        if_not_exists: bool,
    ) -> Result<()> {
        let home = self.catalogs.home_of(&[])?;
        let Ok([name]) = <[String; 1]>::try_from(name) else {
            return Err(Failure::unsupported("a temporary view in a named database"));
        };
        self.catalogs.register(name, Registered::View(view, home), replaces, if_not_exists)
    }

    pub(super) async fn drop_view(
        &mut self,
        name: &[String],
        is_temporary: bool,
        if_exists: bool,
    ) -> Result<()> {
        if let Some(Registered::View(..)) = self.catalogs.registered(name) {
            self.catalogs.registered.remove(&name[0]);
            return Ok(());
        }
        let dropped = match is_temporary {
            true => Err(paimon_core::Error::new(
                ErrorKind::NotFound,
                format!("there is no temporary view `{}`", name.join(".")),
            )),
            false => {
                let (catalog, identifier) = self.catalogs.locate(name)?;
                catalog.drop_view(&identifier).await
            }
        };
        tolerate(dropped, ErrorKind::NotFound, if_exists).map(drop)
    }

    pub(super) async fn view_names(&self, database: &[String]) -> Result<Vec<String>> {
        let (catalog, name) = self.catalogs.database(database)?;
        let mut names = catalog.list_views(name).await?;
        let temporary =
            self.catalogs.registered.iter().filter(|(_, it)| matches!(it, Registered::View(..)));
        names.extend(temporary.filter(|_| database.is_empty()).map(|(name, _)| name.clone()));
        Ok(names)
    }

    pub(super) async fn view_statement(&self, name: &[String]) -> Result<String> {
        let (start, view) = match self.catalogs.registered(name) {
            Some(Registered::View(view, _)) => {
                (format!("TEMPORARY VIEW {}", quoted(&name[0])), view.clone())
            }
            _ => {
                let (view, name) = (self.stored_view(name).await?, self.catalogs.locate(name)?.1);
                (format!("VIEW {}.{}", quoted(&name.database), quoted(&name.table)), view)
            }
        };
        let columns =
            Vec::from_iter(view.columns.iter().map(|field| quoted(&field.name))).join(", ");
        let comment = view
            .comment
            .filter(|it| !it.is_empty())
            .map(|comment| format!(" COMMENT {}", text(&comment)));
        Ok(format!("CREATE {start} ({columns}){} AS\n{}", comment.unwrap_or_default(), view.query))
    }
}

/// A token's own text has lost its escapes.
pub(super) fn spelling(token: &Token) -> String {
    match token {
        Token::SingleQuotedString(content) => text(content),
        Token::Word(word) if word.quote_style.is_some() => quoted(&word.value),
        other => other.to_string(),
    }
}
