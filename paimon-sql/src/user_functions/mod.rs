//! Functions that users write in SQL. Each is kept as text, and its body takes the place of a call.

mod inlining;

use std::collections::{BTreeMap, BTreeSet};

use datafusion::sql::sqlparser::ast::{Expr, Query, SelectItem};
use inlining::{called_names, inline, nulls_for_parameters, qualify_calls};
use paimon_core::{ErrorKind, Functions};

use super::error::{Failure, Result, tolerate};
use super::functions::{callable_names, declarations};
use super::insert::ensure_distinct;
use super::plan::Scope;
use super::show::quoted;
use super::syntax::build::{number, select_from};
use super::syntax::{Command, CreateFunction, Name, QueryText, SqlFunction};
use super::{Script, SqlSession};

/// Functions that lead back to themselves would never end.
const DEEPEST: usize = 16;

impl SqlSession {
    pub(super) async fn create_function(&mut self, statement: CreateFunction) -> Result<()> {
        let CreateFunction { name, is_temporary, replaces, if_not_exists, function, tokens } =
            statement;
        let own = own_name(&name);
        if self.is_built_in(&own) {
            return Err(Failure::invalid(format!(
                "`{own}` is a built-in function; choose another name"
            )));
        }
        if is_temporary && name.len() > 1 {
            return Err(Failure::unsupported("a temporary function in a named database"));
        }
        self.check_function(&function).await?;
        // A temporary function has no catalog, so its tables are named in full.
        let home = if is_temporary { Default::default() } else { self.catalogs.home_of(&name)? };
        let query = select_from(vec![SelectItem::UnnamedExpr(function.body)], Vec::new(), None)?;
        let rest = self.stored_text(&QueryText { query, tokens }, &home)?;
        let text = format!("CREATE FUNCTION {}{rest}", quoted(&own));
        if !is_temporary {
            let stored = self.stored_functions(&name).await?.ok_or_else(|| {
                Failure::unsupported("in a REST catalog, a function that is not TEMPORARY")
            })?;
            tolerate(
                stored.store(&own, text, replaces).await,
                ErrorKind::AlreadyExists,
                if_not_exists,
            )?;
        } else if replaces || !self.catalogs.functions.contains_key(&own) {
            self.catalogs.functions.insert(own, text);
        } else if !if_not_exists {
            return Err(Failure::new(
                ErrorKind::AlreadyExists,
                format!("the temporary function {own} already exists"),
            ));
        }
        Ok(())
    }

    /// Plans the body where no row is around, and where an aggregate cannot stand.
    async fn check_function(&self, function: &SqlFunction) -> Result<()> {
        ensure_distinct(function.parameters.iter().map(|parameter| &parameter.name))?;
        let plan = async |body: Expr| {
            let condition = Expr::IsNull(Box::new(body));
            self.plan_query(select_from(
                vec![SelectItem::UnnamedExpr(number(1))],
                Vec::new(),
                Some(condition),
            )?)
            .await
        };
        plan(nulls_for_parameters(function, None).0).await?;
        for parameter in &function.parameters {
            let (body, is_left) = nulls_for_parameters(function, Some(&parameter.name));
            if is_left && plan(body).await.is_ok() {
                return Err(Failure::invalid(format!(
                    "`{}` is both a parameter and a column; give the parameter another name",
                    parameter.name
                )));
            }
            if let Some(default) = &parameter.default {
                plan(default.clone()).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn drop_function(
        &mut self,
        name: &[String],
        is_temporary: bool,
        if_exists: bool,
    ) -> Result<()> {
        let own = own_name(name);
        if name.len() == 1 && self.catalogs.functions.remove(&own).is_some() {
            return Ok(());
        }
        if !is_temporary
            && let Some(stored) = self.stored_functions(name).await?
            && stored.find(&own).await?.is_some()
        {
            return Ok(stored.remove(&own).await?);
        }
        if if_exists { Ok(()) } else { Err(missing(name)) }
    }

    /// The temporary ones, and those of the current database.
    pub(super) async fn function_names(&self) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::from_iter(self.catalogs.functions.keys().cloned());
        if !self.catalogs.names().is_empty()
            && let Some(stored) = self.stored_functions(&[]).await?
        {
            names.extend(stored.names().await?);
        }
        Ok(names)
    }

    pub(super) async fn function_description(&self, name: &[String]) -> Result<String> {
        let own = own_name(name);
        match declarations().find(|(known, _)| *known == own && name.len() == 1) {
            Some((_, declared)) => Ok(format!("{}: {}", declared.usage, declared.about)),
            None if name.len() == 1 && callable_names(&self.state).contains(&own) => {
                Ok(format!("{own}: as in DataFusion"))
            }
            None => self.function_text(name, name).await?.ok_or_else(|| missing(name)),
        }
    }

    /// Puts its body in the place of each call of such a function.
    pub(crate) async fn expand_functions(&self, query: &mut Query, scope: &Scope) -> Result<()> {
        for _ in 0..DEEPEST {
            let mut found = BTreeMap::new();
            for name in called_names(query, &|name| self.is_built_in(name)) {
                if let Some(function) = self.find_function(&name, scope).await? {
                    found.insert(name, function);
                }
            }
            if found.is_empty() {
                return Ok(());
            }
            inline(query, &found, &self.state)?;
        }
        Err(Failure::invalid("functions call each other in a circle"))
    }

    async fn find_function(&self, name: &Name, scope: &Scope) -> Result<Option<SqlFunction>> {
        let mut home = scope.home.clone().map_or_else(|| self.catalogs.home_of(&[]), Ok)?;
        match &name[..] {
            [_] => {}
            [database, _] if database != "sys" => home[1] = database.clone(),
            _ => return Ok(None),
        }
        let whole = [&home[..], &[own_name(name)]].concat();
        let Some(text) = self.function_text(name, &whole).await? else { return Ok(None) };
        let parsed = Script::new(&text).next().transpose()?.map(|statement| statement.command);
        let Some(Command::CreateFunction(mut statement)) = parsed else {
            return Err(Failure::invalid(format!(
                "the stored text of `{}` is no function",
                name.join(".")
            )));
        };
        if name.len() > 1 {
            qualify_calls(&mut statement.function.body, &home[1], &|name| self.is_built_in(name));
        }
        Ok(Some(statement.function))
    }

    /// A temporary function hides a stored one, unless the name is `typed` with its database.
    async fn function_text(&self, typed: &[String], whole: &[String]) -> Result<Option<String>> {
        let own = own_name(typed);
        if let Some(text) = self.catalogs.functions.get(&own).filter(|_| typed.len() == 1) {
            return Ok(Some(text.clone()));
        }
        let stored = self.stored_functions(whole).await.map_err(Into::into);
        match tolerate(stored, ErrorKind::NotFound, true)?.flatten() {
            Some(stored) => Ok(stored.find(&own).await?),
            None => Ok(None),
        }
    }

    /// Those of the database that a function's name is in.
    async fn stored_functions(&self, name: &[String]) -> Result<Option<Functions>> {
        let [catalog, database] = self.catalogs.home_of(name)?;
        Ok(self.catalogs.get(&catalog)?.functions(&database).await?)
    }

    fn is_built_in(&self, name: &str) -> bool {
        self.state.scalar_functions().contains_key(name)
            || self.state.aggregate_functions().contains_key(name)
            || self.state.window_functions().contains_key(name)
            || matches!(name, "descriptor" | "make_map" | "unnest" | "unnest_outer")
            || declarations().any(|(declared, _)| declared == name)
    }
}

/// Its last part. The names of functions match in any letter case.
fn own_name(name: &[String]) -> String {
    name.last().map(|own| own.to_lowercase()).unwrap_or_default()
}

fn missing(name: &[String]) -> Failure {
    Failure::new(ErrorKind::NotFound, format!("there is no function `{}`", name.join(".")))
}
