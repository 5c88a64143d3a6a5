-- Every table that could be followed. It takes no lock, so it waits for no DDL and holds up none.
-- $1 is the name of the job's objects, and $2 a condition on the table `c`.
SELECT
  c.oid::int8 AS oid, n.nspname AS schema, c.relname AS name, obj_description(c.oid, 'pg_class') AS comment,
  c.relispartition AS is_partition, c.relkind = 'p' AS is_partitioned, c.relnatts AS width,
  pg_get_userbyid(c.relowner) AS owner, pg_has_role(c.relowner, 'USAGE') AS is_ours,
  coalesce(has_table_privilege(c.oid, 'SELECT'), false) AS can_select,
  has_schema_privilege(n.oid, 'USAGE') AS can_use_schema,
  coalesce(row_security_active(c.oid), false) AS hides_rows,
  c.relreplident AS identity, key.columns AS key, coalesce(key.is_usable, false) AS has_usable_key,
  (SELECT json_agg(json_build_array(p.pubname, r.oid::int8) ORDER BY r.oid)
   FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
   WHERE r.prrelid = c.oid AND p.pubname IN ($1, $1 || '_inserts')) AS publications,
  concat_ws(' ', parts.changes, extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()),
    extract(epoch FROM (SELECT pg_stat_get_db_stat_reset_time(oid) FROM pg_database WHERE datname = current_database()))
  ) AS changes,
  coalesce(parts.inserts, 0) AS inserts, parts.parts,
  (SELECT json_agg(json_build_object(
     'number', a.attnum, 'name', a.attname, 'comment', col_description(c.oid, a.attnum),
     'type_oid', a.atttypid::int8, 'modifier', a.atttypmod, 'not_null', a.attnotnull AND NOT EXISTS (
       SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'n' AND NOT convalidated),
     'generated', a.attgenerated, 'version', a.xmin::text::int8,
     'has_old_default', a.atthasmissing OR c.relkind = 'p' AND EXISTS (
       SELECT FROM pg_attribute WHERE attrelid = ANY (parts.oids) AND attname = a.attname AND atthasmissing),
     'base', base.oid::int8, 'base_modifier', base.modifier, 'is_array', base.arrays > 0,
     'is_plain', base.arrays < 2 AND base.typdelim = ',',
     -- The text of stored values changes with an enum's labels, and with a composite type's fields.
     'labels', coalesce((SELECT json_agg(enumlabel ORDER BY oid) FROM pg_enum WHERE enumtypid = base.oid),
       (SELECT json_build_array(string_agg(attnum::text, ' ' ORDER BY attnum)) FROM pg_attribute
        WHERE attrelid = (SELECT typrelid FROM pg_type WHERE oid = base.oid) AND attnum > 0 AND NOT attisdropped
        HAVING count(*) > 0))
   ) ORDER BY a.attnum)
   FROM pg_attribute a, LATERAL (
     -- Through domains and arrays, to the type of the values.
     WITH RECURSIVE step (oid, modifier, arrays, depth) AS (
       SELECT a.atttypid, a.atttypmod, 0, 0
       UNION ALL
       SELECT CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.typelem END,
         CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE step.modifier END,
         step.arrays + (t.typtype <> 'd')::int, step.depth + 1
       FROM step, LATERAL (SELECT * FROM pg_type WHERE oid = step.oid OFFSET 0) t
       WHERE t.typtype = 'd' OR t.typoutput = 'array_out'::regproc)
     SELECT step.*, (SELECT typdelim FROM pg_type WHERE oid = step.oid) FROM step ORDER BY depth DESC LIMIT 1) base
   WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped) AS columns
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN LATERAL (
  SELECT (SELECT json_agg(number ORDER BY place) FROM unnest(i.indkey::int2[]) WITH ORDINALITY k (number, place)
          WHERE place <= i.indnkeyatts) AS columns,
    i.indimmediate AND i.indisvalid AND (i.indisreplident OR c.relreplident <> 'i') AS is_usable
  FROM pg_index i WHERE i.indrelid = c.oid AND (i.indisprimary OR i.indisreplident AND c.relreplident = 'i')
  ORDER BY i.indisreplident DESC LIMIT 1) key ON true
CROSS JOIN LATERAL (
  -- The table itself, or its partitions that hold rows.
  WITH RECURSIVE tree (oid) AS (
    SELECT c.oid
    UNION ALL
    SELECT i.inhrelid FROM tree JOIN pg_inherits i ON i.inhparent = tree.oid WHERE c.relkind = 'p')
  SELECT array_agg(p.oid) AS oids,
    sum(pg_stat_get_tuples_updated(p.oid) + pg_stat_get_tuples_deleted(p.oid)) AS changes,
    sum(pg_stat_get_tuples_inserted(p.oid))::int8 AS inserts,
    json_agg(json_build_object(
      'oid', p.oid::int8, 'file', p.relfilenode::int8, 'identity', p.relreplident,
      'is_logged', p.relpersistence = 'p', 'is_foreign', p.relkind = 'f', 'rows', greatest(p.reltuples, 0)::int8,
      -- ATTACH PARTITION rewrites the rows of a table's columns, but not those of its system columns.
      'was_created_in_place', c.relkind = 'p' AND p.relfilenode = p.oid AND EXISTS (
        SELECT FROM pg_attribute own JOIN pg_attribute system USING (attrelid)
        WHERE attrelid = p.oid AND own.attnum > 0 AND own.attinhcount > 0 AND system.attnum = -1
          AND own.xmin = system.xmin AND own.cmin = system.cmin
          AND EXISTS (SELECT FROM pg_inherits WHERE inhrelid = p.oid AND inhparent = c.oid AND xmin = own.xmin))
    ) ORDER BY p.oid) AS parts
  FROM tree, LATERAL (SELECT * FROM pg_class WHERE oid = tree.oid OFFSET 0) p WHERE p.relkind <> 'p') parts
WHERE c.relkind IN ('r', 'p') AND c.oid >= 16384 AND c.relpersistence <> 't' AND n.nspname <> 'information_schema'
  AND (NOT c.relispartition OR c.oid IN (SELECT prrelid FROM pg_publication_rel)) AND $2
ORDER BY n.nspname, c.relname
