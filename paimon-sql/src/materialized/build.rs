//! Creates a materialized table with the key that its query has, and makes it anew if that changes.

use std::sync::atomic::Ordering;

use datafusion::logical_expr::LogicalPlan;
use futures::TryStreamExt;
use paimon_core::{Error, ErrorKind, Identifier, Replacement, RowKind, ScanRequest, Schema, Table};

use super::refresh::{Planned, with_columns_of};
use super::{JOB, overwriting_all};
use crate::SqlSession;
use crate::error::{Failure, Result};
use crate::incremental::{Target, can_be_key};

/// An option that lists what the statement did not give: `key`, and perhaps `bucket`.
const DERIVED: &str = "materialized-table.derived";
/// With one of these, a key would change what the table does with its rows, or where it puts them.
const NO_KEY_WITH: [&str; 5] =
    ["bucket-key", "ignore-delete", "merge-engine", "rowkind.field", "sequence.field"];
/// Fixed buckets need no index, whose upkeep would grow with the table.
const ROWS_PER_BUCKET: u64 = 16 << 20;
const MOST_BUCKETS: u64 = 256;

pub(super) fn has_derived_key(table: &Table) -> bool {
    table.schema().options.contains_key(DERIVED)
}

/// The table's definition without what was derived from its query.
pub(super) fn as_given(table: &Table) -> Schema {
    let mut schema = table.schema().clone();
    schema.options.remove("path");
    if let Some(derived) = schema.options.remove(DERIVED) {
        schema.primary_keys.clear();
        schema.options.retain(|key, _| key != "bucket" || !derived.contains("bucket"));
        schema.fields.iter_mut().for_each(|field| field.data_type.nullable = true);
    }
    schema
}

impl SqlSession {
    /// The definition with the query's key, if it has one that a table can have.
    pub(super) async fn keyed(&self, given: &Schema, plan: &LogicalPlan) -> Result<Option<Schema>> {
        let Ok(query) = self.followed(given, plan) else { return Ok(None) };
        if !given.primary_keys.is_empty()
            || NO_KEY_WITH.iter().any(|option| given.options.contains_key(*option))
            || given.fields.iter().any(|field| field.name == RowKind::COLUMN)
        {
            return Ok(None);
        }
        let partition = &given.partition_keys;
        let is_fit = |name: &String| {
            query.schema.field_with_name(name).is_ok_and(|it| can_be_key(it.data_type()))
        };
        let rest = |key: &Vec<usize>| {
            let names = key.iter().map(|at| query.schema.field(*at).name().clone());
            Vec::from_iter(names.filter(|name| !partition.contains(name)))
        };
        // Paimon takes no key that is only the partition.
        let rest = query.keys.iter().map(rest).find(|rest| !rest.is_empty());
        let Some(rest) = rest.filter(|_| partition.iter().all(is_fit)) else { return Ok(None) };
        let mut schema = given.clone().with_primary_keys(partition.iter().cloned().chain(rest));
        if given.options.contains_key("bucket") {
            return Ok(Some(schema.with_option(DERIVED, "key")));
        }
        let mut rows = 0;
        if !query.is_summary() && partition.is_empty() {
            for source in &query.sources {
                rows = rows.max(source.mark().await?.records());
            }
        }
        let buckets = rows.div_ceil(ROWS_PER_BUCKET).clamp(1, MOST_BUCKETS);
        schema = schema.with_option("bucket", buckets.to_string());
        Ok(Some(schema.with_option(DERIVED, "key,bucket")))
    }

    /// Creates and fills the table `name`, for now as `place`. A key cannot be null, so it gets none
    /// if the query's is. Gives the number of rows.
    pub(super) async fn build(
        &self,
        name: &[String],
        place: &Identifier,
        given: Schema,
        plan: &LogicalPlan,
        tries_key: bool,
    ) -> Result<u64> {
        let (catalog, _) = self.catalogs.locate(name)?;
        let planned = async |schema| {
            let draft = catalog.draft_table(place, schema).await?;
            let draft = draft.with_options(overwriting_all()).await?;
            let plan = with_columns_of(&draft, plan.clone())?;
            let (target, query) =
                (Target::open(&draft, JOB).await?, self.followed(draft.schema(), &plan));
            Ok::<_, Failure>(Planned::new(self.full_name(name)?, draft, target, plan, query))
        };
        if tries_key && let Some(keyed) = self.keyed(&given, plan).await? {
            match planned(keyed).await {
                Ok(keyed) => match self.fill(&keyed).await {
                    Err(_) if keyed.target.met_null_key.load(Ordering::Relaxed) => {}
                    filled => return filled,
                },
                // It may have an option of tables with no key.
                Err(it)
                    if matches!(it.0.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {}
                Err(failure) => return Err(failure),
            }
        }
        self.fill(&planned(given).await?).await
    }

    /// Puts a new table in the place of `old`, once it is filled.
    pub(super) async fn rebuild(
        &self,
        name: &[String],
        old: &Table,
        given: Schema,
        plan: &LogicalPlan,
        tries_key: bool,
    ) -> Result<u64> {
        for kept in ["tags", "branches"] {
            let scan = old.system_table(kept)?.scan(ScanRequest::default()).await?;
            for split in scan.splits() {
                if scan.read(split).try_next().await?.is_some() {
                    return Err(Failure::invalid(format!(
                        "{} needs another key or other columns, and so to be made anew, which would \
                         lose its {kept}; delete them first",
                        old.name()
                    )));
                }
            }
        }
        let (catalog, identifier) = self.catalogs.locate(name)?;
        let spare = Replacement::of(&identifier);
        let rows = self.build(name, &spare.stored_as, given, plan, tries_key).await?;
        let (own, readers) = (
            self.readers_of(&catalog.table(&spare.stored_as).await?).await,
            self.readers_of(old).await,
        );
        // It fails if the table was dropped or replaced meanwhile.
        let swapped = match old.refresh().await {
            Ok(now) if now.schema() == old.schema() => {
                spare.finish(catalog, Some(&identifier), None).await
            }
            _ => {
                spare.abandon(catalog).await;
                Err(Error::new(ErrorKind::Conflict, format!("{identifier} was changed meanwhile")))
            }
        };
        if let Err(error) = swapped {
            self.release(&own).await;
            return Err(error.into());
        }
        self.release(&readers).await;
        let ready = self.catalogs.table(name, Default::default()).await?;
        ready.pin(&ready.with_pins(&Default::default())?.mark().await?);
        Ok(rows)
    }
}
