//! TPC-H through DataFusion, on compacted primary-key tables and on plain Parquet files.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use arrow::util::display::array_value_to_string;
use datafusion::prelude::{ParquetReadOptions, SessionConfig, SessionContext};
use paimon_core::{Identifier, Literal, WriteMode, call_procedure};
use paimon_datafusion::PaimonTableProvider;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use tokio::runtime::Runtime;

use super::tpch_queries::statements;
use super::tpch_tables::sources;
use crate::native::table::catalog;
use crate::protocol::Warehouse;
use crate::report::{Line, Sample};
use crate::session::Session;
use crate::worker::Contender::{ArrowRs, Ours};

/// Below this, `tpchgen` repeats primary keys of `partsupp`.
pub(super) const SMALLEST_SCALE: f64 = 0.01;

pub(crate) fn run(session: &mut Session) -> Result<()> {
    let scale = (session.rows as f64 / 5e6).max(SMALLEST_SCALE);
    let folder = tempfile::tempdir_in(&session.settings.scratch)?;
    let runtime = Runtime::new()?;
    let (plain, paimon) = runtime.block_on(load(scale, folder.path()))?;
    let sample = |seconds| Sample { seconds, peak_megabytes: None };
    for _ in 0..session.rounds {
        let (mut floor_total, mut our_total) = (0.0, 0.0);
        for number in 1..=22 {
            let ask = |context| {
                runtime.block_on(query(context, number)).with_context(|| format!("Q{number}"))
            };
            let ((expected, floor), (rows, ours)) = (ask(&plain)?, ask(&paimon)?);
            ensure!(rows == expected, "Q{number} has another answer than on plain Parquet");
            ensure!(scale < 1.0 || !rows.is_empty(), "Q{number} has no rows");
            let line = Line::new(format!("Q{number}"), None, None);
            session.report.time(&line, ArrowRs, sample(floor));
            session.report.time(&line, Ours, sample(ours));
            (floor_total, our_total) = (floor_total + floor, our_total + ours);
        }
        let line = Line::new(format!("All 22 at scale factor {scale}"), Some(1.1), None);
        session.report.time(&line, ArrowRs, sample(floor_total));
        session.report.time(&line, Ours, sample(our_total));
    }
    Ok(())
}

/// A context over plain Parquet files, and one over Paimon tables with default options.
async fn load(scale: f64, folder: &Path) -> Result<(SessionContext, SessionContext)> {
    let config =
        SessionConfig::new().set_bool("datafusion.sql_parser.parse_float_as_decimal", true);
    let plain = SessionContext::new_with_config(config.clone());
    let paimon = SessionContext::new_with_config(config);
    let catalog = catalog(&Warehouse::on_disk(&folder.join("warehouse"))).await?;
    for mut source in sources(scale)? {
        let name = Identifier::new("default", source.name);
        let table = catalog.create_table(&name, source.schema.clone()).await?;
        let mut write = table.begin_write(WriteMode::Append).await?;
        let path = folder.join(format!("{}.parquet", source.name));
        let zstd =
            WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?));
        let file = File::create(&path)?;
        let mut writer = ArrowWriter::try_new(&file, source.schema.to_arrow(), Some(zstd.build()))?;
        while let Some(batch) = source.next_batch()? {
            writer.write(&batch)?;
            write.write(batch).await?;
        }
        writer.close()?;
        file.sync_all()?;
        write.commit().await?;
        let arguments = vec![(None, Literal::String(name.to_string()))];
        call_procedure(&*catalog, "default", "compact", arguments).await?;

        plain
            .register_parquet(source.name, path.to_string_lossy(), ParquetReadOptions::default())
            .await?;
        paimon.register_table(source.name, Arc::new(PaimonTableProvider::new(table)))?;
    }
    Ok((plain, paimon))
}

/// The rows as text, sorted because some queries leave ties in any order, and the seconds taken.
async fn query(context: &SessionContext, number: usize) -> Result<(Vec<Vec<String>>, f64)> {
    let (start, mut batches) = (Instant::now(), Vec::new());
    for statement in statements(number)? {
        batches.extend(context.sql(&statement).await?.collect().await?);
    }
    let seconds = start.elapsed().as_secs_f64();
    let mut rows = Vec::new();
    for batch in batches {
        for row in 0..batch.num_rows() {
            let cells = batch.columns().iter().map(|column| array_value_to_string(column, row));
            rows.push(cells.collect::<Result<Vec<_>, _>>()?);
        }
    }
    rows.sort();
    Ok((rows, seconds))
}
