//! Procedures that rewrite a table's files without changing its rows.

use arrow::array::RecordBatch;

use super::{Arguments, Procedure, SUCCESS, success};
use crate::compact::{self, Effort};
use crate::error::{Error, Result};
use crate::maintenance::{self, Curve};

pub(super) const PROCEDURES: &[Procedure] = &[
    Procedure {
        name: "compact",
        parameters: &[
            "table",
            "partitions",
            "order_strategy",
            "order_by",
            "options",
            "where",
            "partition_idle_time",
            "compact_strategy",
        ],
        result: SUCCESS,
        run: |arguments| Box::pin(compact(arguments)),
    },
    Procedure {
        name: "rescale",
        parameters: &[
            "table",
            "bucket_num",
            "partition|partitions",
            "scan_parallelism",
            "sink_parallelism",
        ],
        result: SUCCESS,
        run: |arguments| Box::pin(rescale(arguments)),
    },
];

async fn compact(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    arguments.refuse(&["where", "partition_idle_time"])?;
    let context = arguments.table().await?;
    let partitions = arguments.partitions("partitions", &context)?;
    let effort = match arguments.text("compact_strategy")?.map(str::to_ascii_lowercase).as_deref() {
        None | Some("full") => Effort::Full,
        Some("minor") => Effort::Minor,
        Some(other) => {
            return Err(Error::invalid(format!(
                "`compact_strategy` is full or minor, not '{other}'"
            )));
        }
    };
    let curve = match arguments.text("order_strategy")?.map(str::to_ascii_lowercase).as_deref() {
        None | Some("none") => None,
        Some("order") => Some(Curve::Lexical),
        Some("zorder") => Some(Curve::ZOrder),
        Some("hilbert") => Some(Curve::Hilbert),
        Some(other) => {
            return Err(Error::invalid(format!(
                "`order_strategy` is order, zorder or hilbert, not '{other}'"
            )));
        }
    };
    let done = match (curve, arguments.text("order_by")?) {
        (None, None) => compact::compact(&context, &partitions, effort).await,
        (Some(_), _) if effort == Effort::Minor => {
            return Err(Error::invalid("a sort rewrites every file, so it cannot be `minor`"));
        }
        (Some(curve), Some(columns)) => {
            let columns: Vec<_> = columns.split(',').map(str::trim).collect();
            maintenance::sort(&context, partitions, curve, &columns).await
        }
        _ => return Err(Error::invalid("`order_strategy` and `order_by` go together")),
    };
    done.map_err(|error| context.blame(error))?;
    maintenance::clean_up(&context, true).await;
    success()
}

async fn rescale(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let context = arguments.table().await?;
    let partitions = arguments.partitions("partition", &context)?;
    let rescaled = maintenance::rescale(&context, partitions, arguments.integer("bucket_num")?);
    rescaled.await.map_err(|error| context.blame(error))?;
    maintenance::clean_up(&context, true).await;
    success()
}
