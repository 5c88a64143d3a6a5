//! Refreshes a table after those that it is built on, all from one version of each source.
//!
//! The statement's pins hold those versions. Each table is pinned in turn as its refresh leaves it,
//! so a table that reaches one source along two paths never joins old with new.

use std::collections::BTreeMap;

use datafusion::logical_expr::LogicalPlan;
use futures::future::BoxFuture;
use paimon_core::{ErrorKind, Identifier, Table};

use super::refresh::Planned;
use super::{QUERY, Refresh, is_suspended, option};
use crate::SqlSession;
use crate::error::{Failure, Result};
use crate::plan::tables_in;

/// How often a refresh starts again because another process has just made one.
const MOST_TRIES: u32 = 20;

/// The catalog, the database and the table.
pub(super) type FullName = [String; 3];

/// The tables that something is built on, each with the suspended table that it is seen through.
type Ancestors = BTreeMap<String, Option<String>>;

#[derive(Default)]
struct Survey {
    /// Each after those that it reads.
    due: Vec<Planned>,
    seen: BTreeMap<(FullName, bool), Ancestors>,
    path: Vec<FullName>,
}

impl SqlSession {
    pub(super) fn full_name(&self, name: &[String]) -> Result<FullName> {
        let [catalog, database] = self.catalogs.home_of(name)?;
        Ok([catalog, database, name.last().cloned().unwrap_or_default()])
    }

    /// With `is_forced`, a table that is only refreshed in full is so even if no source has changed.
    pub(crate) async fn refresh_in_order(
        &mut self,
        name: &[String],
        is_forced: bool,
    ) -> Result<Refresh> {
        let (name, mut tries) = (self.full_name(name)?, 1);
        loop {
            let mut survey = Survey::default();
            let refreshed = async {
                self.survey(&name, true, &mut survey).await?;
                let mut upstream = self.refresh_all(survey.due, is_forced).await?;
                let lost = || Failure::new(ErrorKind::Internal, "no table was refreshed");
                let (_, own) = upstream.pop().ok_or_else(lost)?;
                Ok(Refresh { upstream, ..own })
            };
            match refreshed.await {
                Err(Failure(error))
                    if error.kind() == ErrorKind::Conflict && tries < MOST_TRIES =>
                {
                    tries += 1;
                    self.pin_versions();
                }
                // A table that another process is making anew is gone for a moment.
                Err(Failure(error)) if error.kind() == ErrorKind::NotFound && tries < 3 => {
                    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                    tries += 1;
                    self.pin_versions();
                }
                other => return other,
            }
        }
    }

    /// Refreshes the materialized tables that a new one's query reads.
    pub(super) async fn refresh_sources(&self, plan: &LogicalPlan) -> Result<()> {
        let mut survey = Survey::default();
        self.survey_sources("the new table", plan, true, &mut survey).await?;
        self.refresh_all(survey.due, false).await.map(drop)
    }

    async fn refresh_all(
        &self,
        due: Vec<Planned>,
        forces_last: bool,
    ) -> Result<Vec<(Identifier, Refresh)>> {
        let mut done = Vec::new();
        for (at, planned) in due.iter().enumerate() {
            let is_last = at + 1 == due.len();
            let refresh = Box::pin(self.refresh_one(planned, forces_last && is_last)).await?;
            done.push((Identifier::new(&planned.name[1], &planned.name[2]), refresh));
        }
        Ok(done)
    }

    /// Plans a table and what it reads. With `is_due`, they are to be refreshed.
    fn survey<'a>(
        &'a self,
        name: &'a FullName,
        is_due: bool,
        survey: &'a mut Survey,
    ) -> BoxFuture<'a, Result<Ancestors>> {
        Box::pin(async move {
            if let Some(known) = survey.seen.get(&(name.clone(), is_due)) {
                return Ok(known.clone());
            }
            if survey.path.contains(name) {
                return Err(Failure::invalid(format!(
                    "{} is built on itself",
                    name[1..].join(".")
                )));
            }
            survey.path.push(name.clone());
            let planned = self.plan_refresh(name).await?;
            let ancestors =
                self.survey_sources(planned.table.name(), &planned.plan, is_due, survey).await?;
            survey.path.pop();
            survey.seen.insert((name.clone(), is_due), ancestors.clone());
            survey.due.extend(is_due.then_some(planned));
            Ok(ancestors)
        })
    }

    async fn survey_sources(
        &self,
        reader: &str,
        plan: &LogicalPlan,
        is_due: bool,
        survey: &mut Survey,
    ) -> Result<Ancestors> {
        let mut all = Ancestors::new();
        for source in tables_in(plan)?.iter().filter(|it| it.check_comparable().is_ok()) {
            let mut ancestors = Ancestors::new();
            if option(source, QUERY).is_ok()
                && let Some(name) = self.name_of(source).await
            {
                let is_behind = is_suspended(source);
                ancestors = self.survey(&name, is_due && !is_behind, survey).await?;
                for through in ancestors.values_mut().filter(|_| is_behind) {
                    *through = Some(source.name().to_owned());
                }
            }
            ancestors.insert(source.name().to_owned(), None);
            for (table, through) in ancestors {
                let other = all.entry(table.clone()).or_insert(through.clone());
                if let Some(behind) =
                    through.as_ref().or(other.as_ref()).filter(|_| is_due && through != *other)
                {
                    return Err(Failure::invalid(format!(
                        "{reader} would see two versions of {table}, since {behind} is suspended"
                    )));
                }
            }
        }
        Ok(all)
    }

    async fn name_of(&self, table: &Table) -> Option<FullName> {
        let (database, name) = table.name().split_once('.')?;
        for catalog in self.catalogs.names() {
            let name = [catalog, database.to_owned(), name.to_owned()];
            let found = self.catalogs.table(&name, Default::default()).await;
            if found.is_ok_and(|found| found.is_same_table(table)) {
                return Some(name);
            }
        }
        None
    }
}
