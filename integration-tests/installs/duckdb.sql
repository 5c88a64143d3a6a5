SET autoinstall_known_extensions = false;
LOAD './paimon.duckdb_extension';
COPY (FROM (VALUES (1, 10), (2, 20)) t(id, amount)) TO 'orders' (FORMAT paimon, PRIMARY_KEY 'id');
COPY (FROM (VALUES (2, 25), (3, 30)) t(id, amount)) TO 'orders' (FORMAT paimon);
SELECT 'total=' || sum(amount) AS answer FROM paimon_scan('orders');
