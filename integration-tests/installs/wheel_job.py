"""Upserts from Polars, and reads the table in each engine that the wheel serves."""

import datafusion
import polars as pl
from paimon_lake import Table, duckdb_connect, scan_paimon, write_paimon

write_paimon("orders", pl.DataFrame({"id": [1, 2], "amount": [10, 20]}), primary_key=["id"])
write_paimon("orders", pl.DataFrame({"id": [2, 3], "amount": [25, 30]}))

connection = duckdb_connect(config={"autoinstall_known_extensions": False})
context = datafusion.SessionContext()
context.register_table("orders", Table("orders"))
(total,) = {
    scan_paimon("orders").select(pl.sum("amount")).collect().item(),
    connection.sql("SELECT sum(amount) FROM paimon_scan('orders')").fetchall()[0][0],
    context.sql("SELECT sum(amount) AS total FROM orders").to_pydict()["total"][0],
}
print(f"total={total}")
