//! System tables: read-only views of a table's rows and metadata, named `<table>$<name>`.

mod changelog;
mod definitions;
mod files;
mod history;
mod listing;
mod origins;
mod row_tracking;
mod text;
mod totals;

use std::sync::Arc;

use listing::Listing;
pub(crate) use listing::{CatalogListing, arrays, scan as scan_rows};

use crate::error::{Error, Result, suggestion};
use crate::metadata::Context;
use crate::scan::{Query, Scan, ScanRequest};
use crate::types::Schema;

#[derive(Debug, Clone)]
enum Kind {
    ReadOptimized,
    AuditLog,
    Binlog,
    RowTracking,
    Origins,
    Listing(&'static Listing),
    Catalog(Arc<dyn CatalogListing>),
}

const VIEWS: [(&str, Kind); 5] = [
    ("ro", Kind::ReadOptimized),
    ("audit_log", Kind::AuditLog),
    ("binlog", Kind::Binlog),
    ("row_tracking", Kind::RowTracking),
    ("origins", Kind::Origins),
];
const LISTINGS: [&[Listing]; 4] =
    [definitions::LISTINGS, files::LISTINGS, history::LISTINGS, totals::LISTINGS];

/// A system table of the table that its methods are given.
#[derive(Debug, Clone)]
pub(crate) struct SystemTable {
    pub name: String,
    pub schema: Schema,
    suffix: &'static str,
    kind: Kind,
}

impl SystemTable {
    pub(crate) fn new(context: &Context, suffix: &str) -> Result<Self> {
        let listings = LISTINGS.into_iter().flatten().map(|l| (l.name, Kind::Listing(l)));
        let all = VIEWS.into_iter().chain(listings);
        let Some((suffix, kind)) = all.clone().find(|(name, _)| name.eq_ignore_ascii_case(suffix))
        else {
            let hint = suggestion(suffix, all.map(|(name, _)| name));
            return Err(Error::not_found(format!("there is no system table `${suffix}`{hint}")));
        };
        let schema = match &kind {
            Kind::ReadOptimized => Schema::new(context.schema.fields.clone()),
            Kind::AuditLog => changelog::schema(context, false),
            Kind::Binlog => changelog::schema(context, true),
            Kind::RowTracking => row_tracking::schema(context)?,
            Kind::Origins => origins::schema(context),
            Kind::Listing(listing) => Schema::of_columns(listing.columns)?,
            Kind::Catalog(listing) => Schema::of_columns(listing.columns())?,
        };
        Ok(Self { name: format!("{}${suffix}", context.name), schema, suffix, kind })
    }

    pub(crate) fn of_catalog(name: String, listing: Arc<dyn CatalogListing>) -> Result<Self> {
        let schema = Schema::of_columns(listing.columns())?;
        Ok(Self { name, schema, suffix: "", kind: Kind::Catalog(listing) })
    }

    pub(crate) fn is_of_catalog(&self) -> bool {
        matches!(self.kind, Kind::Catalog(_))
    }

    /// The same view of the table under other options.
    pub(crate) fn of(&self, context: &Context) -> Result<Self> {
        match self.kind {
            Kind::Catalog(_) => Ok(self.clone()),
            _ => Self::new(context, self.suffix),
        }
    }

    pub(crate) async fn scan(&self, context: &Arc<Context>, request: ScanRequest) -> Result<Scan> {
        match &self.kind {
            Kind::Catalog(listing) => {
                listing::scan(context, &self.schema, request, listing.rows().await?)
            }
            Kind::ReadOptimized => {
                Query { top_level_only: true, ..Query::bind(context, request)? }.plan(context).await
            }
            Kind::RowTracking => row_tracking::scan(context, &self.schema, request).await,
            Kind::Origins => origins::scan(context, &self.schema, request).await,
            Kind::AuditLog => changelog::scan(context, &self.schema, request, false).await,
            Kind::Binlog => changelog::scan(context, &self.schema, request, true).await,
            Kind::Listing(listing) => {
                listing::scan(context, &self.schema, request, (listing.rows)(context).await?)
            }
        }
    }
}
