//! What `REFRESH` says that it did, and what `EXPLAIN` says that it would.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray, UInt64Array};
use paimon_core::Schema;

use crate::SqlSession;
use crate::error::Result;
use crate::incremental::{Course, Query};
use crate::syntax::{CreateMaterialized, PartitionSpec};

const UP_TO_DATE: &str = "no source has changed";

impl SqlSession {
    /// `ALTER MATERIALIZED TABLE ... REFRESH`
    pub(crate) async fn refresh_now(
        &mut self,
        name: &[String],
        partition: PartitionSpec,
    ) -> Result<RecordBatch> {
        let (rows, reason) = if partition.is_empty() {
            let refresh = Box::pin(self.refresh_in_order(name, true)).await?;
            (refresh.rows, refresh.full_because)
        } else {
            let rows = Box::pin(self.refresh_partition(name, partition)).await?;
            (Some(rows), Some("a partition was named".to_owned()))
        };
        let (kind, reason) = match (rows, &reason) {
            (None, _) => ("none", Some(UP_TO_DATE)),
            (_, None) => ("incremental", None),
            (_, Some(reason)) => ("full", Some(reason.as_str())),
        };
        Ok(RecordBatch::try_from_iter([
            ("count", Arc::new(UInt64Array::from(vec![rows.unwrap_or(0)])) as ArrayRef),
            ("refresh", Arc::new(StringArray::from(vec![kind]))),
            ("reason", Arc::new(StringArray::from(vec![reason]))),
        ])?)
    }

    pub(crate) async fn explain_refresh(
        &self,
        name: &[String],
        partition: &PartitionSpec,
    ) -> Result<RecordBatch> {
        let planned = self.plan_refresh(&self.full_name(name)?).await?;
        let reason = match self.course(&planned, true).await?.0 {
            _ if !partition.is_empty() => Some("a partition is named".to_owned()),
            Course::UpToDate => {
                return explained(
                    format!("none, because {UP_TO_DATE}"),
                    planned.table.schema(),
                    &planned.query,
                );
            }
            Course::Incremental(span) => planned.target.is_dearer(&span),
            Course::Full(reason) => Some(reason),
        };
        explained(kind(reason.as_ref()), planned.table.schema(), &planned.query)
    }

    pub(crate) async fn explain_materialized(
        &self,
        statement: CreateMaterialized,
    ) -> Result<RecordBatch> {
        let (given, plan) = self.define_materialized(statement).await?;
        let schema = self.keyed(&given, &plan).await?.unwrap_or(given);
        let mut query = self.followed(&schema, &plan);
        let is_unique = |query: &Query| {
            let is_in_key =
                |at: &usize| schema.primary_keys.contains(query.schema.field(*at).name());
            schema.primary_keys.is_empty() || query.keys.iter().any(|key| key.iter().all(is_in_key))
        };
        if !query.as_ref().is_ok_and(is_unique) {
            query = query.and(Err(super::refresh::WRONG_KEY.to_owned()));
        }
        explained(kind(query.as_ref().err()), &schema, &query)
    }
}

fn kind(full_because: Option<&String>) -> String {
    full_because.map_or("incremental".into(), |reason| format!("full, because {reason}"))
}

fn explained(
    refresh: String,
    table: &Schema,
    query: &Result<Query, String>,
) -> Result<RecordBatch> {
    let key = Some(table.primary_keys.join(", ")).filter(|key| !key.is_empty());
    let mut lines = vec![("refresh", refresh), ("key", key.unwrap_or("none".into()))];
    lines.extend(query.iter().map(|query| ("incremental_plan", query.describe())));
    crate::streaming::explanation(lines)
}
