//! Stops work on request, but never between publishing a snapshot and saying so.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use parking_lot::Mutex;

use crate::error::{Error, Result};

/// What a commit passes just before it publishes. Clones are the same gate.
///
/// Make one for each piece of work, and give it to the work's tables in their
/// [`Controls`](crate::Controls).
#[derive(Debug, Clone, Default)]
pub struct Gate(Arc<Mutex<State>>);

#[derive(Debug, Default, PartialEq)]
enum State {
    #[default]
    Open,
    Passed,
    Closed,
}

impl Gate {
    /// Runs `work` to its end, or drops it and gives `None` once `stop` completes.
    ///
    /// Once a commit has passed this gate it is too late to stop, so `None` means that nothing was
    /// committed. Only a long-lived [`Write`](crate::Write) can be stopped again, between its
    /// checkpoints.
    pub async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = T>,
        stop: impl Future<Output = ()>,
    ) -> Option<T> {
        let (mut work, mut stop, mut is_wanted) = (pin!(work), pin!(stop), false);
        let race = poll_fn(|context| {
            is_wanted = is_wanted || stop.as_mut().poll(context).is_ready();
            let is_over = || is_wanted && self.try_close();
            if is_over() {
                return Poll::Ready(None);
            }
            match work.as_mut().poll(context) {
                Poll::Pending if is_over() => Poll::Ready(None),
                progress => progress.map(Some),
            }
        });
        race.await
    }

    /// From here on the work must finish. An error if it was stopped already, which only a task
    /// that it has spawned lives to see.
    pub fn pass(&self) -> Result<()> {
        match self.turn(State::Open, State::Passed) {
            true => Ok(()),
            false => Err(Error::invalid("it was stopped before it committed")),
        }
    }

    pub(crate) fn is_passed(&self) -> bool {
        *self.0.lock() == State::Passed
    }

    /// After a commit that was beaten, or that was one checkpoint of many.
    pub(crate) fn reopen(&self) {
        self.turn(State::Passed, State::Open);
    }

    fn try_close(&self) -> bool {
        self.turn(State::Open, State::Closed)
    }

    /// Whether the state is `to` afterwards.
    fn turn(&self, from: State, to: State) -> bool {
        let mut state = self.0.lock();
        let is_turned = *state == from || *state == to;
        if is_turned {
            *state = to;
        }
        is_turned
    }
}
