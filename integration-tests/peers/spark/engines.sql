-- The merge engines, and deletion vectors on a primary-key table.
CREATE TABLE wide (id INT, a STRING, b INT) USING paimon
  TBLPROPERTIES ('primary-key' = 'id', 'bucket' = '2', 'merge-engine' = 'partial-update');
CREATE TABLE sums (id INT, n BIGINT) USING paimon TBLPROPERTIES ('primary-key' = 'id', 'bucket' = '1',
  'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum');
CREATE TABLE fast (id INT, v STRING) USING paimon
  TBLPROPERTIES ('primary-key' = 'id', 'bucket' = '1', 'deletion-vectors.enabled' = 'true');
INSERT INTO wide VALUES (1, 'a', NULL);
INSERT INTO wide VALUES (1, NULL, 2);
INSERT INTO sums VALUES (1, 1), (1, 2);
INSERT INTO sums VALUES (1, 4);
INSERT INTO fast VALUES (1, 'a'), (2, 'b');
INSERT INTO fast VALUES (1, 'c');
SELECT a, b, n, v FROM wide JOIN sums USING (id) JOIN fast USING (id);
--> ["a", 2, 7, "c"]
