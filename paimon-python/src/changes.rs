//! A table's changes as an iterator.

use futures::lock::Mutex;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use paimon_core::{Result, StreamEvent};
use pyo3::prelude::*;

use crate::batches::Batches;
use crate::runtime::wait;

#[pyclass(frozen, module = "paimon_lake._native")]
pub(crate) struct Changes {
    events: Mutex<BoxStream<'static, Result<StreamEvent>>>,
    follow: bool,
}

impl Changes {
    pub(crate) fn new(events: BoxStream<'static, Result<StreamEvent>>, follow: bool) -> Self {
        Self { events: Mutex::new(events.fuse().boxed()), follow }
    }
}

#[pymethods]
impl Changes {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    /// Asking for more says that what came before has been dealt with.
    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Batches>> {
        wait(py, async {
            let mut events = self.events.lock().await;
            while let Some(event) = events.try_next().await? {
                match event {
                    StreamEvent::Changes(batch) => return Ok(Some(batch.into())),
                    StreamEvent::Checkpoint(checkpoint) => {
                        checkpoint.acknowledge().await?;
                        if checkpoint.is_caught_up() && !self.follow {
                            break;
                        }
                    }
                }
            }
            Ok(None)
        })
    }
}
