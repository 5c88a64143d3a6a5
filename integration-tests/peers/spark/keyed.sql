-- Upserts, MERGE INTO, UPDATE and DELETE on a partitioned primary-key table with dynamic buckets.
CREATE TABLE stock (id INT, shop STRING, n BIGINT) USING paimon PARTITIONED BY (shop)
  TBLPROPERTIES ('primary-key' = 'shop,id');
CREATE TABLE moves (id INT, shop STRING, n BIGINT) USING paimon;
INSERT INTO stock VALUES (1, 'a', 10), (2, 'a', 20), (3, 'b', 30);
INSERT INTO moves VALUES (1, 'a', 5), (2, 'a', 0), (4, 'b', 7);
MERGE INTO stock s USING moves m ON s.id = m.id AND s.shop = m.shop
  WHEN MATCHED AND m.n = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET n = s.n + m.n
  WHEN NOT MATCHED THEN INSERT *;
SELECT * FROM stock ORDER BY id;
--> [1, "a", 15]
--> [3, "b", 30]
--> [4, "b", 7]
UPDATE stock SET n = n * 2 WHERE shop = 'b';
DELETE FROM stock WHERE n > 50;
CALL sys.compact(table => 'default.stock');
SELECT * FROM stock ORDER BY id;
--> [1, "a", 15]
--> [4, "b", 14]
SELECT SUM(n) FROM stock VERSION AS OF 1;
--> [60]
