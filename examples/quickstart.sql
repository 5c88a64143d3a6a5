-- Creates a primary-key table, upserts into it and queries it:
--   paimon sql -f examples/quickstart.sql

CREATE DATABASE IF NOT EXISTS quickstart;
USE quickstart;

DROP TABLE IF EXISTS orders;
CREATE TABLE orders (
  order_id BIGINT,
  customer STRING,
  amount DECIMAL(10, 2),
  status STRING,
  dt STRING,
  PRIMARY KEY (dt, order_id) NOT ENFORCED
) PARTITIONED BY (dt) WITH ('bucket' = '2');

INSERT INTO orders VALUES
  (1, 'Ada', 25.00, 'placed', '2026-01-01'),
  (2, 'Ben', 99.90, 'placed', '2026-01-01'),
  (3, 'Cleo', 12.50, 'placed', '2026-01-02');

-- A row with a known key replaces the old one.
INSERT INTO orders VALUES
  (2, 'Ben', 89.90, 'shipped', '2026-01-01'),
  (4, 'Ada', 40.00, 'placed', '2026-01-02');

SELECT * FROM orders ORDER BY order_id;

SELECT customer, SUM(amount) AS total FROM orders GROUP BY customer ORDER BY total DESC;
