CREATE TABLE orders (id INT, amount INT, PRIMARY KEY (id) NOT ENFORCED);
INSERT INTO orders VALUES (1, 10), (2, 20);
INSERT INTO orders VALUES (2, 25), (3, 30);
SELECT 'total=' || CAST(sum(amount) AS STRING) AS answer FROM orders;
