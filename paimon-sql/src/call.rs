//! `CALL sys.procedure(...)`

use datafusion::arrow::array::RecordBatch;
use datafusion::sql::sqlparser::ast::Expr;
use paimon_core::call_procedure;

use super::SqlSession;
use super::error::{Failure, Result};

impl SqlSession {
    pub(super) async fn call(
        &self,
        procedure: &[String],
        arguments: Vec<(Option<String>, Expr)>,
    ) -> Result<RecordBatch> {
        let (catalog, name) = self.catalogs.locate(procedure)?;
        if name.database != "sys" {
            let advice = format!("procedures are in the database `sys`: CALL sys.{}", name.table);
            return Err(Failure::invalid(advice));
        }
        let arguments = arguments
            .into_iter()
            .map(|(name, value)| Ok((name, self.literal(value)?)))
            .collect::<Result<_>>()?;
        let database = match procedure {
            [catalog, _, _] if *catalog != self.catalogs.current => "default",
            _ => &self.catalogs.current_database,
        };
        Ok(call_procedure(catalog, database, &name.table, arguments).await?)
    }
}
