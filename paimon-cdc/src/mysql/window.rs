//! The changes that a snapshot may or may not see, as corrections to the rows that it gives.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use anyhow::Result;
use paimon_core::foreign::Value;

use super::bytes::Bytes;
use super::copy::Plan;
use super::log::Item;
use super::position::Position;
use super::rows::{Change, RowsEvent, next_row};
use super::server::Server;
use super::watch::sets_off;

/// With more in its window, a table is better off with another snapshot.
const MOST_BYTES: usize = 8 << 20;

pub(super) type Row = Vec<Value<'static>>;

/// A row is known by its key, or in a table without one by all its values.
#[derive(Default)]
pub(super) struct Correction {
    /// The snapshot's rows to leave out.
    pub touched: HashSet<String>,
    /// What those with a key are at the end of the window.
    pub rows: HashMap<String, Row>,
    bytes: usize,
}

pub(super) fn identity<'a>(key: &[usize], row: &[Value<'a>]) -> String {
    let values = row.iter().enumerate().filter(|(index, _)| key.is_empty() || key.contains(index));
    values.fold(String::new(), |mut text, (_, value)| {
        _ = write!(text, "{value:?}");
        text
    })
}

impl Correction {
    fn add(&mut self, plan: &Plan, event: &RowsEvent) -> Result<()> {
        let (layouts, images) = (event.table.layouts(&plan.definition)?, event.images()?);
        let (mut rest, mut cells, key) =
            (Bytes(&images), Vec::new(), plan.definition.key_indexes());
        let mut is_old = event.change != Change::Insert;
        self.bytes += images.len();
        while !rest.0.is_empty() {
            next_row(&mut rest, &layouts, &mut cells)?;
            let values = plan.readers.iter().zip(&cells).map(|(reader, cell)| {
                cell.map_or(Ok(Value::Null), |bytes| reader.logged(bytes).map(Value::into_owned))
            });
            let row = values.collect::<Result<Row>>()?;
            let identity = identity(&key, &row);
            self.touched.insert(identity.clone());
            if is_old {
                self.rows.remove(&identity);
            } else if !key.is_empty() {
                self.rows.insert(identity, row);
            }
            is_old ^= event.change == Change::Update;
        }
        Ok(())
    }
}

impl Server {
    /// Gives `to` with its GTIDs, and for each table its correction, unless none can be made.
    pub(super) async fn window(
        &mut self,
        from: &Position,
        to: &Position,
        plans: &[&Plan],
    ) -> Result<(Position, Vec<Option<Correction>>)> {
        let mut all = Vec::from_iter(plans.iter().map(|_| Some(Correction::default())));
        if from.place() >= to.place() {
            return Ok((from.clone(), all));
        }
        let mut log = self.log(from, false).await?;
        while log.position.place() < to.place() || !log.is_between_transactions() {
            let item = log.next().await?;
            let effects = match &item {
                Item::Query(query) => self.statement(query).await?.effects(),
                _ => Vec::new(),
            };
            for (plan, correction) in plans.iter().zip(&mut all) {
                let is_unclear = match (&item, correction.as_mut()) {
                    (Item::Rows(event), Some(correction)) => {
                        let own = (event.table.name == plan.name).then_some(&plan.definition);
                        let parent = plans.iter().find(|it| it.name == event.table.name);
                        let parent = own.or(parent.map(|it| &it.definition));
                        plan.definition.cascades.iter().any(|it| sets_off(event, it, parent))
                            || own.is_some()
                                && (correction.add(plan, event).is_err()
                                    || correction.bytes > MOST_BYTES)
                    }
                    (Item::Unclear(tables, _), _) => {
                        tables.as_ref().is_none_or(|it| it.contains(&plan.name))
                    }
                    _ => effects.iter().any(|effect| effect.touches(&plan.name)),
                };
                if is_unclear {
                    *correction = None;
                }
            }
        }
        Ok((log.position, all))
    }
}
