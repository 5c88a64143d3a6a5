-- Edits of append tables, by rewriting and by deletion vectors; an overwrite; a new column; a tag.
CREATE TABLE plain (id INT, price DECIMAL(9, 2), tags ARRAY<STRING>) USING paimon;
CREATE TABLE marked (id INT, day DATE) USING paimon PARTITIONED BY (day)
  TBLPROPERTIES ('deletion-vectors.enabled' = 'true');
INSERT INTO plain VALUES (1, 1.25, ARRAY('a')), (2, NULL, NULL), (3, 3.5, ARRAY('b', NULL));
INSERT INTO marked VALUES (1, DATE '2026-01-01'), (2, DATE '2026-01-01'), (3, DATE '2026-01-02');
CALL sys.create_tag(table => 'default.plain', tag => 'before');
DELETE FROM plain WHERE id = 1;
DELETE FROM marked WHERE id = 1;
INSERT OVERWRITE marked PARTITION (day = '2026-01-02') VALUES (4);
ALTER TABLE plain ADD COLUMNS (note STRING);
UPDATE plain SET note = 'new' WHERE id = 3;
SELECT * FROM plain ORDER BY id;
--> [2, null, null, null]
--> [3, 3.50, ["b", null], "new"]
SELECT * FROM marked ORDER BY id;
--> [2, "2026-01-01"]
--> [4, "2026-01-02"]
SELECT COUNT(*) FROM plain VERSION AS OF 'before';
--> [3]
