//! The session's time zone where no function applies it: in time travel, system tables and output.

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Field, Schema, TimeUnit, TimestampMillisecondType};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};

use super::error::{Failure, Result};
use super::functions::time::{INSTANT, Zone, assign, call, cast_times, is_time, labelled};
use super::{Options, Rows, SqlSession};

/// The system tables whose timestamps core gives as the machine's clock showed them.
const ON_MACHINE_CLOCK: [&str; 4] = ["$snapshots", "$schemas", "$tags", "$branches"];
/// The options whose times core reads in the machine's zone.
const TIME_OPTIONS: [&str; 2] = ["scan.timestamp", "incremental-between-timestamp"];

impl SqlSession {
    /// Gives each `TIMESTAMP_LTZ` the session's zone in place of UTC, for printing.
    pub fn in_time_zone(&self, rows: Rows) -> paimon_core::Result<Rows> {
        let zone = Zone::of(self.state.config_options()).map_err(Failure::from)?;
        if zone.is_utc() {
            return Ok(rows);
        }
        rows.map_batches(move |batch| {
            let columns = batch.columns().iter().map(|column| labelled(column, &zone));
            let columns = columns.collect::<Result<Vec<_>, _>>()?;
            let retyped = |(field, column): (&std::sync::Arc<Field>, &ArrayRef)| {
                field.as_ref().clone().with_data_type(column.data_type().clone())
            };
            let fields =
                Vec::from_iter(batch.schema_ref().fields().iter().zip(&columns).map(retyped));
            let length = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            Ok(RecordBatch::try_new_with_options(Schema::new(fields).into(), columns, &length)?)
        })
    }

    /// With no `name`, goes back to the machine's.
    pub(super) fn set_time_zone(&mut self, name: Option<&str>) -> Result<()> {
        let zone = name.map(Zone::named).transpose()?.unwrap_or_else(Zone::of_machine);
        self.state.config_mut().options_mut().execution.time_zone = Some(zone.to_string());
        Ok(())
    }

    /// The milliseconds since 1970 of the time after `AS OF`. As in Spark, a number is seconds.
    pub(super) fn instant_of(&self, time: &ScalarValue) -> Result<i64> {
        let given = time.data_type();
        let millis = if time.is_null() {
            None
        } else if given.is_numeric() {
            match time.cast_to(&DataType::Decimal128(18, 3))? {
                ScalarValue::Decimal128(millis, ..) => millis.map(|millis| millis as i64),
                _ => None,
            }
        } else if given.is_string() || is_time(&given) {
            let target = DataType::Timestamp(TimeUnit::Millisecond, Some(INSTANT.into()));
            let instants =
                cast_times(&time.to_array()?, &target, false, self.state.config_options())?;
            instants.as_primitive::<TimestampMillisecondType>().iter().next().flatten()
        } else {
            None
        };
        millis.ok_or_else(|| Failure::invalid(format!("AS OF needs a time, not {time}")))
    }

    /// Prepares the columns of `rows` for the `targets`, by position.
    pub(super) fn assign_times(
        &self,
        rows: LogicalPlan,
        targets: &[paimon_core::Field],
    ) -> Result<LogicalPlan> {
        if Zone::of(self.state.config_options())?.is_utc() {
            return Ok(rows);
        }
        let columns = rows.schema().iter().zip(targets).map(|((table, field), target)| {
            let value =
                assign((table, field).into(), field.data_type(), &target.data_type.to_arrow())?;
            Ok(value.alias_qualified(table.cloned(), field.name()))
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        Ok(LogicalPlanBuilder::from(rows).project(columns)?.build()?)
    }

    /// The machine's zone and the session's, where they differ.
    fn other_zones(&self) -> Option<[String; 2]> {
        let session = self.state.config_options().execution.time_zone.clone()?;
        let machine = self.defaults.options().execution.time_zone.clone()?;
        (machine != session).then_some([machine, session])
    }

    /// Spells the times in a hint so that core reads them in the session's zone.
    pub(super) fn settle_times(&self, options: &mut Options) {
        let in_utc = |text: &str| {
            // A bare number is milliseconds, not a year.
            let time = ScalarValue::from(text.contains(['-', ':']).then_some(text.trim())?);
            let instant = chrono::DateTime::from_timestamp_millis(self.instant_of(&time).ok()?)?;
            Some(instant.format("%F %T%.3fZ").to_string())
        };
        for key in TIME_OPTIONS.iter().filter(|_| self.other_zones().is_some()) {
            if let Some(value) = options.get_mut(*key) {
                let times = value.split(',').map(|text| in_utc(text).unwrap_or(text.to_owned()));
                *value = Vec::from_iter(times).join(",");
            }
        }
    }

    /// The rows of a table, with the commit times of a system table in the session's zone.
    pub(super) fn on_session_clock(
        &self,
        name: &[String],
        rows: LogicalPlan,
    ) -> Result<LogicalPlan> {
        let has_clock = |name: &String| ON_MACHINE_CLOCK.iter().any(|end| name.ends_with(end));
        let Some([machine, session]) =
            self.other_zones().filter(|_| name.last().is_some_and(has_clock))
        else {
            return Ok(rows);
        };
        let columns = rows.schema().iter().map(|(table, field)| {
            let column = Expr::from((table, field));
            if !matches!(field.data_type(), DataType::Timestamp(_, None)) {
                return Ok(column);
            }
            let moved = call("convert_timezone", vec![lit(&machine), lit(&session), column])?;
            Ok(moved.alias_qualified(table.cloned(), field.name()))
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        Ok(LogicalPlanBuilder::from(rows).project(columns)?.build()?)
    }
}
