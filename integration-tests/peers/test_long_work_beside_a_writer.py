"""Long work ends beside a steady writer, and the table is what their commits give in order."""

import multiprocessing
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pyarrow as pa
import pytest
from paimon_lake import Table, write_paimon
from row_model import Model, Row
from soundness import assert_same_rows, assert_sound, folder_of, tuples
from steady_writer import steady_writer

SCHEMA = pa.schema([(name, pa.int32() if name == "part" else pa.int64()) for name in Row._fields])
TRAITS = {
    "plain": {},
    "partial-update": {"merge-engine": "partial-update"},
    "aggregation": {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"},
    "input": {"changelog-producer": "input"},
    "lookup": {"changelog-producer": "lookup"},
    "vectors": {"deletion-vectors.enabled": "true"},
    "fixed": {"bucket": "3"},
    "partitioned": {},
    "crossing": {},
    # Large commits and files take other paths than small ones.
    "large": {},
}


def frame(rows):
    return pa.table(list(zip(*rows, strict=True)), schema=SCHEMA)


class Race:
    """The table starts with ids that 4 divides. The work has those and other even ones."""

    def __init__(self, lake, traits):
        self.lake, self.traits, self.random = lake, traits, random.Random(18)
        size = 280_000 if "large" in traits else 10_000
        self.ids = range(0, 2 * size, 2)
        partition_by = ["part"] if {"partitioned", "crossing"} & set(traits) else []
        options = {"dynamic-bucket.target-row-num": size // 8 if partition_by else size * 3 // 10}
        for trait in traits:
            options |= TRAITS[trait]
        self.changelog = options.get("changelog-producer")
        self.model = Model(options.get("merge-engine", "deduplicate"), "crossing" in traits)
        self.writers_commits = {}
        write_paimon(
            folder_of(lake),
            frame(self.remember(self.rows(self.ids[::2]))),
            primary_key=["part", "id"] if "partitioned" in traits else ["id"],
            partition_by=partition_by,
            options=options,
        )
        self.table = Table(folder_of(lake))
        write_paimon(self.table, frame(self.remember(self.rows(self.ids[::14]))))
        self.first_appends = self.appends()
        self.source = self.rows([key for key in self.ids if key % 50])

    def part(self, key, random):
        return key % 3 if "partitioned" in self.traits else random.randrange(3)

    def rows(self, ids):
        draw = self.random.getrandbits
        ids = self.random.sample(ids, len(ids))
        return [Row(key, self.part(key, self.random), draw(40), draw(60), None) for key in ids]

    def remember(self, rows):
        for row in rows:
            self.model.write("+I", row)
        return rows

    def appends(self):
        history = self.table.history()
        return {entry["snapshot_id"] for entry in history if entry["commit_kind"] == "APPEND"}

    def writer(self, executor, keys):
        """Each commit upserts three keys, or deletes some of them where the engine can."""
        chance = random.Random(81)
        ids = self.ids if keys == "same keys" else range(1, self.ids.stop, 2)
        kinds = ["+I", "+I", "+I", "-D"] if self.model.engine == "deduplicate" else ["+I"]

        def commit():
            draw = chance.getrandbits
            rows = [
                Row(key, self.part(key, chance), draw(40), None, draw(60))
                for key in chance.sample(ids, 3)
            ]
            chosen = ["+I", *chance.choices(kinds, k=2)]
            data = frame(rows).append_column("rowkind", [chosen])
            landed = executor.submit(write_paimon, folder_of(self.lake), data).result()
            self.writers_commits[landed.snapshot_id] = list(zip(chosen, rows, strict=True))

        return steady_writer(commit)

    def replay(self, effect):
        """Gives the model the writer's commits, and the work's effect at its place among them."""
        own = self.appends() - self.first_appends - self.writers_commits.keys()
        assert len(own) == (1 if effect else 0)
        for snapshot in sorted(own | self.writers_commits.keys()):
            if snapshot in own:
                effect(self.model.rows)
            for kind, row in self.writers_commits.get(snapshot, []):
                self.model.write(kind, row)

    def check(self):
        expected = list(self.model.rows.values())
        assert_sound(self.lake, expected)
        if self.changelog:
            batches = self.table.changes(options={"scan.snapshot-id": 1})
            ours = [change for batch in batches for change in tuples(batch)]
            javas = self.lake.java_rows("changelog", after="0")
            for reader, changes in [("our changelog", ours), ("Java's changelog", javas)]:
                replayed = self.model.replay(changes, self.changelog == "lookup")
                assert_same_rows(replayed, expected, reader)


# Each kind of work runs, and returns what it must have done to the rows of its moment.


def insert(race, writer):
    def batches():
        for batch in frame(race.source).to_batches(len(race.source) // 3):
            yield batch
            writer.wait_for_a_commit()

    write_paimon(race.table, pa.RecordBatchReader.from_batches(SCHEMA, batches()))
    return lambda _: race.remember(race.source)


def add_or_insert(race, _):
    merge = race.table.merge(frame(race.source)).when_matched_update({"n": "target.n + source.n"})
    count = merge.when_not_matched_insert_all().execute()

    def effect(rows):
        assert count == len(race.source)
        for new in race.source:
            old = rows.get(new.id)
            rows[new.id] = old._replace(n=old.n + new.n) if old else new

    return effect


def insert_missing(race, _):
    count = race.table.merge(frame(race.source)).when_not_matched_insert_all().execute()

    def effect(rows):
        assert count == len(race.remember([row for row in race.source if row.id not in rows]))

    return effect


def change_the_rest(race, _):
    merge = race.table.merge(frame(race.source)).when_matched_delete(
        condition="target.n < source.n"
    )
    merge.when_not_matched_by_source_delete(condition="target.n % 3 = 0")
    count = merge.when_not_matched_by_source_update({"n": "target.n + 1"}).execute()

    def effect(rows):
        source, changed = {row.id: row for row in race.source}, 0
        for row in list(rows.values()):
            if row.n < source[row.id].n if row.id in source else row.n % 3 == 0:
                del rows[row.id]
            elif row.id not in source:
                rows[row.id] = row._replace(n=row.n + 1)
            changed += rows.get(row.id) != row
        assert count == changed

    return effect


def update(race, _):
    moves = {"part": "(part + 1) % 3"} if race.model.crosses_partitions else {}
    count = race.table.update({"n": "n + 1"} | moves, where="n % 3 <> 0")

    def effect(rows):
        chosen = [row for row in rows.values() if row.n % 3 != 0]
        assert count == len(chosen)
        for row in chosen:
            rows[row.id] = row._replace(n=row.n + 1, part=(row.part + len(moves)) % 3)

    return effect


def delete(race, _):
    count = race.table.delete("n % 2 = 0")

    def effect(rows):
        assert count == len([rows.pop(row.id) for row in list(rows.values()) if row.n % 2 == 0])

    return effect


def compact(race, writer):
    def files(table):
        return tuples(table.system_table("files").to_arrow(["partition", "bucket", "file_path"]))

    before = files(race.table)
    race.table.call("compact")
    # The keys are random, so a bucket's files overlap, and none can move up a level as it is.
    in_bucket = Counter(file[:2] for file in before)
    to_merge = {file for file in before if in_bucket[file[:2]] > 1}
    assert to_merge
    assert to_merge.isdisjoint(files(race.table)), "the compaction gave up"
    # A small table is compacted in the time of a commit or two, so one try may meet no rival.
    while writer.commits < 10 and not writer.has_ended:
        race.table.call("compact")


@pytest.fixture(scope="module")
def executors():
    with (
        ThreadPoolExecutor(1) as thread,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        yield {"thread": thread, "process": process}


CASES = [
    (insert, "plain"),
    (insert, "partitioned input"),
    (insert, "partial-update lookup"),
    (insert, "aggregation input"),
    (insert, "aggregation vectors"),
    (insert, "crossing input"),
    (insert, "crossing lookup"),
    (insert, "crossing aggregation"),
    (add_or_insert, "input"),
    (add_or_insert, "partial-update lookup"),
    (add_or_insert, "crossing"),
    (insert_missing, "aggregation"),
    (change_the_rest, "vectors lookup"),
    (update, "fixed"),
    (update, "crossing lookup"),
    (delete, "partitioned"),
    (compact, "partial-update input"),
    (compact, "vectors lookup"),
    (compact, "aggregation vectors"),
]
LARGE_CASES = [
    (insert, "large"),
    (insert, "large crossing"),
    (add_or_insert, "large"),
    (compact, "large"),
    (compact, "large vectors"),
]
# The writer is by turns a thread, which shares the work's caches, and another process.
RACES = [
    (work, traits, keys, ["thread", "process"][(number + turn) % 2])
    for number, (work, traits) in enumerate(CASES)
    for turn, keys in enumerate(["other keys", "same keys"])
] + [(work, traits, "same keys", "process") for work, traits in LARGE_CASES]


@pytest.mark.parametrize(("work", "traits", "keys", "place"), RACES)
def test_the_table_is_what_commit_order_gives(lake, executors, work, traits, keys, place):
    race = Race(lake, traits.split())
    with race.writer(executors[place], keys) as writer:
        effect = work(race, writer)
    race.replay(effect)
    race.check()


@pytest.mark.parametrize(
    ("traits", "place"),
    [("plain", "process"), ("vectors lookup", "thread"), ("crossing", "process")],
)
def test_no_increment_is_lost(lake, executors, traits, place):
    race = Race(lake, traits.split())
    chance, increments = random.Random(81), Counter()
    # A few keys, so that each is incremented many times.
    hot = chance.sample(sorted(race.model.rows), 5)

    def increment():
        key = chance.choice(hot)
        call = executors[place].submit(race.table.update, {"n": "n + 1"}, where=f"id = {key}")
        assert call.result() == 1
        increments[key] += 1

    with steady_writer(increment):
        everyone = pa.table({"id": sorted(race.model.rows)})
        race.table.update({"n": "n + 1000"})
        race.table.merge(everyone).when_matched_update({"n": "target.n + 1000000"}).execute()
    for key, row in race.model.rows.items():
        race.model.rows[key] = row._replace(n=row.n + 1_001_000 + increments[key])
    race.check()
