//! Fails each storage call of an operation in turn, in each way.

mod operations;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use operations::{COLUMNS, Kind, Operation, State};

use super::inventory::assert_tidy;
use super::on_all_cores;
use super::store::{Fault, Trouble};
use super::world::{Files, World, read};
use crate::ErrorKind;
use crate::metadata::{snapshots, tags};
use crate::runtime::simulate;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Before,
    Between,
    After,
}

#[test]
fn a_fault_at_any_call_leaves_a_whole_table_and_a_retry_applies_once() {
    let mut total = 0;
    // Usually each operation is tried on one kind of table, which keeps CI within its hour.
    let is_full = std::env::var_os("PAIMON_TEST_FULL").is_some();
    for (number, kind) in Kind::ALL.into_iter().enumerate() {
        let files = simulate(kind.prepare());
        let (first, stride) = if is_full { (0, 1) } else { (number, Kind::ALL.len()) };
        for operation in Operation::ALL.into_iter().skip(first).step_by(stride) {
            let calls = simulate(undisturbed(kind, operation, files.clone()));
            // Whether a read had its effect makes no difference.
            let faults = calls.iter().enumerate().flat_map(|(call, is_change)| {
                let matters =
                    move |f: &Fault| *is_change || matches!(f, Fault::Before | Fault::Death);
                Fault::ALL.into_iter().filter(matters).map(move |fault| (call, fault))
            });
            let outcomes = on_all_cores(faults, |(call, fault)| {
                let _label = Label(format!("{operation:?} of {kind:?}, {fault:?} at call {call}"));
                simulate(disturbed(kind, operation, files.clone(), Trouble::Once(call, fault)))
            });
            // Otherwise the faults did not get as far as the step that matters.
            assert!(outcomes.contains(&Outcome::Before) && outcomes.contains(&Outcome::After));
            total += outcomes.len();
        }
    }
    eprintln!("{total} faults tried");
}

/// Says which case a failure belongs to.
pub(super) struct Label(pub String);

impl Drop for Label {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("failed: {}", self.0);
        }
    }
}

/// A world in which the files are most of an hour old.
async fn world_of(files: Files) -> Arc<World> {
    let world = World::new(1, files);
    tokio::time::sleep(Duration::from_secs(3000)).await;
    world
}

async fn undisturbed(kind: Kind, operation: Operation, files: Files) -> Vec<bool> {
    let _label = Label(format!("{operation:?} of {kind:?}, with no fault"));
    let world = world_of(files).await;
    assert_eq!(observe(&world).await, kind.before());
    let process = world.process(Trouble::None);
    operation.run(&process, &mut None).await.unwrap();
    assert_eq!(observe(&world).await, operation.after(kind));
    assert_tidy(&world).await;
    process.calls()
}

async fn disturbed(kind: Kind, operation: Operation, files: Files, trouble: Trouble) -> Outcome {
    let world = world_of(files).await;
    let (process, mut checkpoint) = (world.process(trouble), None);
    let reported = operation.run(&process, &mut checkpoint).await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(*world.faults.lock(), 1, "the run took another course than without the fault");
    if let Err(error) = &reported {
        assert!(error.to_string().contains("injected fault"), "{error}");
    }

    let (state, after) = (observe(&world).await, operation.after(kind));
    let has_committed = world.archive.lock().iter().any(|(path, _)| path.contains("/snapshot-"));
    let outcome = match () {
        _ if state == after && (after != kind.before() || has_committed) => Outcome::After,
        _ if state == kind.before() => Outcome::Before,
        _ => Outcome::Between,
    };
    assert!(outcome != Outcome::Between || operation.may_pass_through(kind, &state), "{state:?}");
    match Some(reported).filter(|_| !process.is_dead()) {
        Some(Ok(())) => assert_eq!(outcome, Outcome::After),
        Some(Err(error)) if error.kind() != ErrorKind::OutcomeUnknown && operation.is_atomic() => {
            assert!(outcome == Outcome::Before && !has_committed, "{error}")
        }
        _ => {}
    }

    let retrying = world.process(Trouble::None);
    if outcome != Outcome::After || checkpoint.is_some() || !operation.is_atomic() {
        operation.run(&retrying, &mut checkpoint).await.unwrap();
    }
    assert_eq!(observe(&world).await, after);
    assert_tidy(&world).await;
    outcome
}

/// Reads every version too, since none may be left broken.
async fn observe(world: &Arc<World>) -> State {
    let table = world.table().await;
    let read_with = async |key: &str, value: String| {
        let options = BTreeMap::from([(key.to_owned(), value)]);
        read(COLUMNS, &table.with_options(options).await.unwrap()).await.unwrap()
    };
    let mut state = State {
        columns: table.schema().fields.len(),
        rows: read(COLUMNS, &table).await.unwrap(),
        tags: BTreeMap::new(),
        has_first_snapshot: false,
    };
    for name in tags::names(&table.context.storage).await.unwrap() {
        state.tags.insert(name.clone(), read_with("scan.tag-name", name).await);
    }
    for id in snapshots::ids(&table.context.storage).await.unwrap() {
        state.has_first_snapshot |= id == 1;
        read_with("scan.snapshot-id", id.to_string()).await;
    }
    state
}
