"""Upserts from Polars, and reads the table in each engine that the wheel serves."""

import hashlib

import datafusion
import polars as pl
from paimon_lake import Table, duckdb_connect, scan_paimon, sql, write_paimon

write_paimon("orders", pl.DataFrame({"id": [1, 2], "amount": [10, 20]}), primary_key=["id"])
write_paimon("orders", pl.DataFrame({"id": [2, 3], "amount": [25, 30]}))

# Ballista switches this group of functions on, so only a wheel built without it can lack them.
assert sql("SELECT md5('a') AS hash")["hash"][0].as_py() == hashlib.md5(b"a").hexdigest()

connection = duckdb_connect(config={"autoinstall_known_extensions": False})
context = datafusion.SessionContext()
context.register_table("orders", Table("orders"))
(total,) = {
    scan_paimon("orders").select(pl.sum("amount")).collect().item(),
    connection.sql("SELECT sum(amount) FROM paimon_scan('orders')").fetchall()[0][0],
    context.sql("SELECT sum(amount) AS total FROM orders").to_pydict()["total"][0],
}
print(f"total={total}")
