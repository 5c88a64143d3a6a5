//! What a scan in a query reads: a table under some filters, or the result of an action.

use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use paimon_core::{EditedRows, Error, Literal, Predicate, Result, Scan, ScanRequest, Table, Top};

use crate::bridge::ffi::{
    Constant, Definition, EditPlan, Estimate, Expression, Narrowed, Range, ScanOptions,
};
use crate::bridge::{Answer, awaited, guarded};
use crate::change::{Change, Target};
use crate::filter::Translation;
use crate::scan::Run;
use crate::transaction::Transaction;
use crate::{definition, invalid};

/// The share of rows that a filter is taken to keep, as in DuckDB's own estimates.
const FILTERED_SHARE: u64 = 5;
/// More splits than threads even out their work, and keep an ordered write's rows moving.
const SPLITS_PER_THREAD: usize = 16;

/// It never changes, so that DuckDB can copy a plan.
pub(crate) struct Source {
    transaction: Transaction,
    origin: Arc<Origin>,
    filters: Vec<Predicate>,
    /// Of all columns, for the planner's questions.
    planned: OnceLock<Scan>,
}

enum Origin {
    Table(Table),
    /// A table that is listed, and can be renamed or dropped.
    Unreadable(Error),
    Action(Action),
}

/// Does something each time that it runs, and reports in one batch.
pub(crate) struct Action {
    pub(crate) schema: SchemaRef,
    /// The attached catalog that it changes, if any.
    pub(crate) catalog: String,
    pub(crate) run: Box<dyn Fn() -> Result<RecordBatch> + Send + Sync>,
}

impl Source {
    pub(crate) fn of_table(transaction: &Transaction, table: Result<Table>) -> Box<Self> {
        Self::new(
            transaction,
            table.map_or_else(Origin::Unreadable, Origin::Table).into(),
            Vec::new(),
        )
    }

    pub(crate) fn of_action(transaction: &Transaction, action: Action) -> Box<Self> {
        Self::new(transaction, Origin::Action(action).into(), Vec::new())
    }

    fn new(transaction: &Transaction, origin: Arc<Origin>, filters: Vec<Predicate>) -> Box<Self> {
        Box::new(Self {
            transaction: transaction.clone(),
            origin,
            filters,
            planned: OnceLock::new(),
        })
    }

    fn table(&self) -> Result<&Table> {
        match self.origin.as_ref() {
            Origin::Table(table) => Ok(table),
            Origin::Unreadable(error) => Err(error.clone()),
            Origin::Action(_) => Err(invalid("it is not a table")),
        }
    }

    pub(crate) fn schema(&self) -> Result<SchemaRef> {
        match self.origin.as_ref() {
            Origin::Action(action) => Ok(action.schema.clone()),
            _ => Ok(self.table()?.schema().to_arrow()),
        }
    }

    pub(crate) fn definition(&self) -> Answer<Definition> {
        guarded(|| definition::of_schema(self.table()?.schema()))
    }

    pub(crate) fn changed_catalog(&self) -> &str {
        match self.origin.as_ref() {
            Origin::Action(action) => &action.catalog,
            _ => "",
        }
    }

    pub(crate) fn shown_filter(&self) -> String {
        self.filter().map(|filter| filter.to_string()).unwrap_or_default()
    }

    pub(crate) fn replaces_rows(&self) -> bool {
        self.table().is_ok_and(Table::replaces_rows)
    }

    pub(crate) fn is_same_table(&self, other: &Self) -> bool {
        matches!((self.table(), other.table()), (Ok(own), Ok(other)) if own.is_same_table(other))
    }

    pub(crate) fn is_same_read(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.origin, &other.origin) && self.filters == other.filters
    }

    /// Without what the planner has learnt, which holds for one statement only.
    pub(crate) fn copy(&self) -> Box<Self> {
        Self::new(&self.transaction, self.origin.clone(), self.filters.clone())
    }

    pub(crate) fn narrowed(&self, filter: &Expression) -> Answer<Narrowed> {
        guarded(|| {
            let translated =
                self.table().ok().and_then(|t| Translation::of(filter, &t.schema().fields));
            let is_exact = matches!(translated, Some((_, true)));
            let new =
                translated.map(|(predicate, _)| predicate).filter(|p| !self.filters.contains(p));
            let filters = self.filters.iter().cloned().chain(new).collect();
            Ok(Narrowed {
                source: Self::new(&self.transaction, self.origin.clone(), filters),
                is_exact,
            })
        })
    }

    pub(crate) fn estimate(&self) -> Answer<Estimate> {
        awaited(async {
            let Some(scan) = self.planned().await? else {
                return Ok(Estimate { rows: 1, is_exact: false });
            };
            let known = scan.statistics();
            let is_thinned = !known.exact && !self.filters.is_empty();
            let rows = if is_thinned { known.rows.div_ceil(FILTERED_SHARE) } else { known.rows };
            Ok(Estimate { rows, is_exact: known.exact })
        })
    }

    pub(crate) fn range(&self, column: usize) -> Answer<Range> {
        awaited(async {
            let unknown = || Constant::of(None);
            let mut range = Range { min: unknown(), max: unknown(), has_nulls: true, distinct: 0 };
            let Some(scan) = self.planned().await? else { return Ok(range) };
            let (name, known) = (self.column_name(column)?, scan.statistics());
            range.distinct = known.distinct.get(&name).map_or(0, |count| known.rows.min(*count));
            if let Some(bounds) = scan.range_of(&name).await? {
                let end = |value: &ArrayRef| Constant::of(Literal::from_arrow(value, 0));
                (range.min, range.max, range.has_nulls) =
                    (end(&bounds.min), end(&bounds.max), bounds.has_nulls);
            }
            Ok(range)
        })
    }

    pub(crate) fn start(&self, options: &ScanOptions) -> Answer<Box<Run>> {
        guarded(|| match self.origin.as_ref() {
            Origin::Action(action) => Ok(Run::of_batch((action.run)()?.project(&options.columns)?)),
            _ => paimon_core::block_on(async {
                let table = self.transaction.for_reading(self.table()?).await?;
                self.run(table.scan(self.request(options)?).await?)
            }),
        })
    }

    pub(crate) fn insert(&self) -> Answer<Box<Change>> {
        guarded(|| Ok(Change::new(&self.transaction, Target::Insert(self.table()?.clone()))))
    }

    pub(crate) fn edit(&self, plan: &EditPlan) -> Answer<Box<Change>> {
        guarded(|| Ok(Change::new(&self.transaction, Target::edit(self.table()?, plan))))
    }

    pub(crate) fn request(&self, options: &ScanOptions) -> Result<ScanRequest> {
        let mut request = ScanRequest::default();
        request.columns =
            Some(options.columns.iter().map(|c| self.column_name(*c)).collect::<Result<_>>()?);
        request.filter = self.filter();
        request.target_splits = Some(options.threads * SPLITS_PER_THREAD);
        request.light_arrays = true;
        let ScanOptions { limit: rows, descending, nulls_first, .. } = *options;
        match (rows, options.is_sorted) {
            (0, _) => {}
            (_, false) => request.limit = Some(rows),
            (_, true) => {
                let column = self.column_name(options.sort_column)?;
                request.top = Some(Top { column, descending, nulls_first, rows });
            }
        }
        Ok(request)
    }

    /// DuckDB takes the batches' memory for the types that it planned with.
    pub(crate) fn run(&self, scan: Scan) -> Result<Box<Run>> {
        let (table, planned) = (self.table()?, self.schema()?);
        for field in scan.schema().fields().iter().filter(|f| f.name() != EditedRows::ADDRESS) {
            if planned.field_with_name(field.name())?.data_type() != field.data_type() {
                let message = format!("table {}: its definition changed meanwhile", table.name());
                return Err(Error::new(paimon_core::ErrorKind::Conflict, message));
            }
        }
        let filter = self.filter().map_or("none".into(), |filter| filter.to_string());
        Ok(Run::of_scan(scan, format!("table={} filter={filter}", table.name())))
    }

    fn filter(&self) -> Option<Predicate> {
        (!self.filters.is_empty()).then(|| Predicate::And(self.filters.clone()))
    }

    fn column_name(&self, position: usize) -> Result<String> {
        let field = self.table()?.schema().fields.get(position);
        Ok(field.map_or(EditedRows::ADDRESS, |field| &field.name).to_owned())
    }

    async fn planned(&self) -> Result<Option<&Scan>> {
        let Origin::Table(table) = self.origin.as_ref() else { return Ok(None) };
        if self.planned.get().is_none() {
            let mut request = ScanRequest::default();
            // Cutting files into more splits would read their footers.
            (request.filter, request.target_splits) = (self.filter(), Some(1));
            let scan = self.transaction.for_reading(table).await?.scan(request).await?;
            self.planned.get_or_init(|| scan);
        }
        Ok(self.planned.get())
    }
}
