"""Queries after Nexmark's, over its people, auctions and bids in append tables, beside Flink.

Half of the events are there at the start, and the rest come in five commits to each table. Times
are whole milliseconds, and a window is a group of them, so that no result waits for a watermark.
"""

from itertools import pairwise

from layers import ENGINES, IS_TINY, ROWS, Job, Lake, compare, finish, model, saved

EVENTS = ROWS // 5
OFTEN = "WITH ('continuous.discovery-interval' = '200 ms')"
# Of 50 events one is a person, three are auctions, and the others are bids on recent auctions.
SOURCES = {
    "person": (
        "id BIGINT, name STRING, state STRING, ts BIGINT",
        """SELECT n // 50 AS id, 'person ' || n AS name,
        ['OR', 'ID', 'CA', 'WA', 'AZ', 'WY'][(1 + hash(n) % 6)::INT] AS state, n // 10 AS ts
        FROM {} WHERE n % 50 = 0""",
    ),
    "auction": (
        "id BIGINT, seller BIGINT, category BIGINT, ts BIGINT, expires BIGINT",
        """SELECT n // 50 * 3 + n % 50 - 1 AS id, greatest(n // 50 - (hash(n) % 1000)::BIGINT, 0) AS seller,
        (10 + hash(n, 1) % 5)::BIGINT AS category, n // 10 AS ts, n // 10 + 150 AS expires
        FROM {} WHERE n % 50 BETWEEN 1 AND 3""",
    ),
    "bid": (
        "auction BIGINT, bidder BIGINT, price BIGINT, ts BIGINT",
        """SELECT greatest(n // 50 * 3 - (hash(n) % 100)::BIGINT, 0) AS auction,
        greatest(n // 50 - (hash(n, 1) % 1000)::BIGINT, 0) AS bidder,
        (hash(n, 2) % 100000000)::BIGINT AS price, n // 10 AS ts FROM {} WHERE n % 50 > 3""",
    ),
}
WINDOW = "ts - MOD(ts, 10000)"
BIDS = "FROM auction a JOIN bid b ON a.id = b.auction WHERE b.ts BETWEEN a.ts AND a.expires"
COUNTS = f"SELECT auction, {WINDOW} AS w, COUNT(*) AS n FROM bid GROUP BY auction, {WINDOW}"


def ranked(rows: str, partition: str, order: str) -> str:
    numbering = f"ROW_NUMBER() OVER (PARTITION BY {partition} ORDER BY {order})"
    return f"FROM (SELECT *, {numbering} AS place FROM {rows}) r"


# Each gives the columns a, b and c, of which so many are its key.
QUERIES = {
    "q1": (0, "SELECT auction, bidder, price * 908 FROM bid"),
    "q2": (0, "SELECT auction, bidder, price FROM bid WHERE MOD(auction, 123) = 0"),
    "q3": (
        0,
        """SELECT a.id, p.id, p.ts FROM auction a JOIN person p ON a.seller = p.id
        WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')""",
    ),
    "q4": (
        1,
        f"""SELECT category, COUNT(*), SUM(final) FROM (SELECT a.id, a.category, MAX(b.price) AS final
        {BIDS} GROUP BY a.id, a.category) f GROUP BY category""",
    ),
    "q5": (
        2,
        f"""SELECT x.w, x.auction, x.n FROM ({COUNTS}) x JOIN
        (SELECT w, MAX(n) AS most FROM ({COUNTS}) c GROUP BY w) y ON x.w = y.w AND x.n >= y.most""",
    ),
    "q7": (
        2,
        f"""SELECT m.w, b.bidder, b.price FROM bid b JOIN (SELECT {WINDOW} AS w, MAX(price) AS most
        FROM bid GROUP BY {WINDOW}) m ON b.price = m.most AND b.ts BETWEEN m.w AND m.w + 9999""",
    ),
    "q8": (
        2,
        f"""SELECT p.id, p.w, p.w FROM (SELECT DISTINCT id, {WINDOW} AS w FROM person) p
        JOIN (SELECT DISTINCT seller, {WINDOW} AS w FROM auction) a ON p.id = a.seller AND p.w = a.w""",
    ),
    "q9": (
        1,
        "SELECT id, ts, price "
        + ranked(f"(SELECT a.id, b.price, b.ts {BIDS}) j", "id", "price DESC, ts")
        + " WHERE place <= 1",
    ),
    "q15": (
        1,
        """SELECT ts - MOD(ts, 86400000), COUNT(DISTINCT bidder), COUNT(DISTINCT auction)
        FILTER (WHERE price < 10000000) FROM bid GROUP BY ts - MOD(ts, 86400000)""",
    ),
    "q17": (1, "SELECT auction, MAX(price) - MIN(price), SUM(price) FROM bid GROUP BY auction"),
    "q18": (
        2,
        f"SELECT bidder, auction, ts {ranked('bid', 'bidder, auction', 'ts DESC')} WHERE place <= 1",
    ),
    "q19": (
        2,
        f"SELECT auction, place, price {ranked('bid', 'auction', 'price DESC')} WHERE place <= 10",
    ),
    "q20": (
        0,
        """SELECT b.auction, a.seller, b.price FROM bid b JOIN auction a ON b.auction = a.id
        WHERE a.category = 10""",
    ),
}
CHECK = "COUNT(*), SUM(a), SUM(b), SUM(c)"


def inserts(first: int, end: int) -> str:
    events = f"(SELECT range AS n FROM range({first}, {end}))"
    files = {name: saved(query.format(events)) for name, (_, query) in SOURCES.items()}
    return "".join(f"INSERT INTO {name} SELECT * FROM {file};" for name, file in files.items())


def know(end: int) -> None:
    for name, (_, query) in SOURCES.items():
        events = f"(SELECT range AS n FROM range({end}))"
        model.execute(f"CREATE OR REPLACE TABLE {name} AS {query.format(events)}")


def main() -> None:
    ends = [EVENTS * tenths // 10 for tenths in range(5, 7 if IS_TINY else 11)]
    first, later = inserts(0, ends[0]), [inserts(*pair) for pair in pairwise(ends)]
    tables = "".join(f"CREATE TABLE {name} ({it}) {OFTEN};" for name, (it, _) in SOURCES.items())
    for name, (keys, query) in QUERIES.items() if not IS_TINY else [("q4", QUERIES["q4"])]:
        key = f", PRIMARY KEY ({', '.join('ab'[:keys])}) NOT ENFORCED) WITH ('bucket' = '2'"
        seconds, expected = {}, f"FROM ({query}) q (a, b, c)"
        for engine in ENGINES:
            lake = Lake()
            lake.sql(
                f"{tables} {first} CREATE TABLE sink (a BIGINT, b BIGINT, c BIGINT{key * (keys > 0)})"
            )
            with Job(engine, lake, f"INSERT INTO sink {query}") as job:
                # Each commit is waited for, so that no engine can take several in one step.
                for end, script in zip(ends, ["SELECT 1", *later]):
                    know(end)
                    lake.sql(script)
                    if model.sql(f"{expected} LIMIT 1").fetchall():
                        job.reach("sink", CHECK, expected)
                seconds[engine] = job.spent()
        compare(f"{name}: CPU seconds", seconds)
    finish()


if __name__ == "__main__":
    main()
