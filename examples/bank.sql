-- Two layers on pgbench's tables, once `paimon sync` has copied them into the database `bank`.
USE bank;

CREATE MATERIALIZED TABLE accounts_with_branch FRESHNESS = INTERVAL '1' SECOND AS
SELECT a.aid, a.abalance, b.bid, TRIM(COALESCE(b.filler, 'main')) AS branch
FROM pgbench_accounts a JOIN pgbench_branches b ON a.bid = b.bid;

CREATE MATERIALIZED TABLE branch_totals FRESHNESS = INTERVAL '1' SECOND AS
SELECT bid, branch, COUNT(*) AS accounts, SUM(abalance) AS balance
FROM accounts_with_branch GROUP BY bid, branch;
