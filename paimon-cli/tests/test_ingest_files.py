"""`paimon ingest` applies each file once, and takes no file for another."""

import shutil

import pytest
from change_events import DEBEZIUM, create, event, ingest, lines, table

SUM = "merge-engine=aggregation fields.n.aggregate-function=sum"


def city(name):
    return event("u", {"id": 1, "city": name})


def add(n):
    return event("c", {"id": 1, "n": n})


def apply(paimon, name, *events):
    paimon.write(name, lines(*events))
    return paimon.run(*DEBEZIUM, name)


@pytest.mark.parametrize("names", ["abc", "aaa"])
@pytest.mark.parametrize("removes", [False, True])
def test_a_file_may_repeat_an_earlier_one(paimon, names, removes):
    for name, value in zip(names, ["Oslo", "Rome", "Oslo"], strict=True):
        apply(paimon, name, city(value))
        assert table(paimon) == [(1, value)]
        if removes:
            (paimon.folder / name).unlink()


def test_a_file_that_is_saved_again_after_another_is_not_passed_over(paimon):
    apply(paimon, "a", city("Oslo"))
    assert "Applied 0 events" in apply(paimon, "a", city("Oslo"))
    apply(paimon, "b", city("Rome"))
    assert "--from-start" in paimon.error(*DEBEZIUM, "a")
    paimon.run(*DEBEZIUM, "a", "--from-start")
    assert table(paimon) == [(1, "Oslo")]


def test_a_file_may_repeat_the_one_before_a_pipe(paimon):
    apply(paimon, "a", city("Oslo"))
    ingest(paimon, [city("Rome")])
    apply(paimon, "b", city("Oslo"))
    assert table(paimon) == [(1, "Oslo")]


def test_another_file_may_begin_like_the_last(paimon):
    create(paimon, "n INT", SUM)
    apply(paimon, "a", add(1), add(10))
    apply(paimon, "b", add(1), add(20))
    assert table(paimon) == [(1, 32)]


def test_a_file_is_known_after_others_a_rotation_or_a_copy(paimon):
    create(paimon, "n INT", SUM)
    apply(paimon, "first", add(1))
    apply(paimon, "log", add(10))
    (paimon.folder / "log").rename(paimon.folder / "log.1")
    apply(paimon, "log", add(100))
    apply(paimon, "log.1", add(10), add(1000))
    shutil.copy(paimon.folder / "log.1", paimon.folder / "copy")
    for name in ["copy", "first", "log", "log.1"]:
        assert "Applied 0 events" in paimon.run(*DEBEZIUM, name)
    assert table(paimon) == [(1, 1111)]


def test_snapshots_stop_growing_and_a_forgotten_file_is_not_applied_again(paimon):
    create(paimon, "n INT", f"{SUM} write-only=true")
    for number in range(100, 150):
        apply(paimon, f"{number}.jsonl", add(number))
    log = paimon.folder / "warehouse/default.db/t/snapshot"
    assert (log / "snapshot-50").stat().st_size < (log / "snapshot-20").stat().st_size + 100
    assert "--from-start" in paimon.error(*DEBEZIUM, "100.jsonl")
    assert "Applied 0 events" in paimon.run(*DEBEZIUM, "140.jsonl")
    assert table(paimon) == [(1, sum(range(100, 150)))]


def test_runs_at_the_same_time_apply_each_file_once(paimon):
    create(paimon, "n INT", f"{SUM} bucket=1")
    for number in range(1, 5):
        paimon.write(f"{number}.jsonl", lines(add(number)))
    runs = [paimon.start(*DEBEZIUM, f"{number}.jsonl") for number in [1, 2, 3, 4, 4]]
    statuses = [run.wait(300) for run in runs]
    assert statuses[:3] == [0, 0, 0]
    assert table(paimon) == [(1, 10)]
