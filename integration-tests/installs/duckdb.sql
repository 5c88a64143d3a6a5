SET autoinstall_known_extensions = false;
LOAD './paimon.duckdb_extension';
ATTACH 'warehouse' AS lake (TYPE paimon);
USE lake;
CREATE TABLE orders (id BIGINT PRIMARY KEY, amount INTEGER);
COPY (FROM (VALUES (1, 10), (2, 20)) t(id, amount)) TO 'default.orders' (FORMAT paimon);
MERGE INTO orders USING (VALUES (2, 25), (3, 30)) t(id, amount) USING (id)
    WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT;
SELECT 'total=' || sum(amount) AS answer FROM orders;
