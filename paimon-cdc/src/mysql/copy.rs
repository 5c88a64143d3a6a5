//! Copies tables, each as it is at one known position.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;

use super::definition::Definition;
use super::describe::{Ancestry, source_table};
use super::position::Position;
use super::scan::{Scan, Scans, rows_among};
use super::server::Server;
use super::snapshot::Snapshot;
use super::values::Reader;
use super::window::{Correction, Row};
use crate::sync::{Lake, Outage, SourceName, TableId, TypeMapping, copy_workers};

/// Small tables share a snapshot, up to these sizes. It is lost for all if one table is altered.
const MOST_TABLES: usize = 64;
const MOST_ROWS: u64 = 200_000;

/// A table that is about to be copied.
pub(super) struct Plan {
    pub id: TableId,
    pub name: SourceName,
    /// As `SHOW CREATE TABLE` has it.
    pub shown: Definition,
    pub definition: Definition,
    pub readers: Vec<Reader>,
    pub estimated_rows: u64,
}

pub(super) struct Copying<'a> {
    pub server: &'a mut Server,
    pub lake: &'a mut Lake,
    pub mapping: &'a [TypeMapping],
    /// The tables that turned out not to exist.
    pub absent: Vec<SourceName>,
    /// The position of the last copy.
    pub reached: Option<Position>,
}

impl Copying<'_> {
    /// A table that no snapshot could be placed for still awaits its copy afterwards.
    pub(super) async fn copy(&mut self, tables: &[TableId]) -> Result<()> {
        let mut by_target = BTreeMap::<_, Vec<_>>::new();
        for id in tables {
            by_target.entry(self.lake.shards(*id).first().copied()).or_default().push(*id);
        }
        let (mut group, mut rows, mut ancestry) = (Vec::new(), 0, Ancestry::new());
        for shards in by_target.into_values() {
            if self.lake.is_stopping() {
                return Ok(());
            }
            let mut plans = Vec::new();
            for id in shards {
                match self.plan(id, &mut ancestry).await {
                    Ok(plan) => plans.extend(plan),
                    Err(error) if error.is::<Outage>() => return Err(error),
                    Err(error) => {
                        self.lake.stop(id, format!("{error:#}"));
                        plans.clear();
                        break;
                    }
                }
            }
            let size: u64 = plans.iter().map(|plan| plan.estimated_rows).sum();
            if rows + size > MOST_ROWS || group.len() >= MOST_TABLES {
                self.copy_group(std::mem::take(&mut group)).await?;
                rows = 0;
            }
            group.extend(plans);
            rows += size;
        }
        self.copy_group(group).await
    }

    async fn plan(&mut self, id: TableId, ancestry: &mut Ancestry) -> Result<Option<Plan>> {
        let name = self.lake.name(id).clone();
        let Some((shown, mut definition)) = self.server.describe(&name, ancestry).await? else {
            self.lake.forget(id);
            self.absent.push(name);
            return Ok(None);
        };
        if let Some(old) = self.lake.note(id).and_then(|note| serde_json::from_str(note).ok()) {
            definition.continue_from(&old);
        }
        let readers = self.server.readers(&definition, self.mapping).await?;
        let estimated_rows = self.server.estimated_rows(&name).await?;
        Ok(Some(Plan { id, name, shown, definition, readers, estimated_rows }))
    }

    async fn copy_group(&mut self, plans: Vec<Plan>) -> Result<()> {
        if plans.is_empty() || self.lake.is_stopping() {
            return Ok(());
        }
        let parts: usize = plans.iter().map(Plan::parts).sum();
        let Snapshot { connections, from, to } =
            self.server.snapshot(parts.min(copy_workers())).await?;
        let (position, mut corrections) =
            self.server.window(&from, &to, &Vec::from_iter(&plans)).await?;
        let mut recounted = Vec::new();
        for (plan, correction) in plans.iter().zip(&mut corrections) {
            let is_uncounted =
                |it: &&Correction| plan.definition.key.is_empty() && !it.touched.is_empty();
            let rows = match correction.as_ref().filter(is_uncounted) {
                Some(correction) => self.recount(plan, correction, &position).await?,
                None => Some(Vec::new()),
            };
            *correction = correction.take().filter(|_| rows.is_some());
            recounted.push(rows.unwrap_or_default());
        }
        let unplaced =
            plans.iter().zip(&corrections).filter(|(_, correction)| correction.is_none());
        let unplaced = Vec::from_iter(unplaced.flat_map(|(plan, _)| self.lake.shards(plan.id)));
        let (mut tables, mut scans) = (Vec::new(), HashMap::new());
        for ((plan, correction), rows) in plans.into_iter().zip(corrections).zip(recounted) {
            if let Some(correction) = correction.filter(|_| !unplaced.contains(&plan.id)) {
                tables.push((plan.id, source_table(&plan.definition, &plan.readers)?));
                let rows = rows.into_iter().chain(correction.rows.into_values()).collect();
                scans.insert(plan.id, Scan::new(plan, correction.touched, rows));
            }
        }
        if tables.is_empty() {
            return Ok(());
        }
        let scans =
            Arc::new(Scans::new(scans, connections, self.server.address.clone(), position.clone()));
        self.lake.copy(tables, &position.to_string(), scans.clone()).await?;
        scans.close().await;
        self.reached = Some(position);
        Ok(())
    }

    /// Nothing shows how many of some equal rows without a key the snapshot has from its window. A
    /// later snapshot has them all, and just them if nothing has touched them since.
    async fn recount(
        &mut self,
        plan: &Plan,
        correction: &Correction,
        since: &Position,
    ) -> Result<Option<Vec<Row>>> {
        let Snapshot { mut connections, to, .. } = self.server.snapshot(1).await?;
        let (_, mut later) = self.server.window(since, &to, &[plan]).await?;
        let is_apart = |later: &Correction| later.touched.is_disjoint(&correction.touched);
        match (connections.pop(), later.pop().flatten().filter(is_apart)) {
            (Some(connection), Some(_)) => rows_among(connection, plan, &correction.touched).await,
            _ => Ok(None),
        }
    }
}
