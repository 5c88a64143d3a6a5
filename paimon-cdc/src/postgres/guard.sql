-- A published table that loses its replica identity could no longer be updated. This takes it out
-- of the publication within the same statement. The job then finds it, and follows it another way.
-- $1 is the name of the job's objects.
DROP SCHEMA IF EXISTS $1 CASCADE;
CREATE SCHEMA $1;
CREATE FUNCTION $1.guard() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
  published regclass;
BEGIN
  FOR published IN
    SELECT DISTINCT r.prrelid FROM pg_class c
    JOIN pg_publication_rel r ON r.prrelid = coalesce(pg_partition_root(c.oid), c.oid)
    JOIN pg_publication p ON p.oid = r.prpubid
    WHERE p.pubname = '$1' AND c.relkind = 'r' AND CASE c.relreplident
      WHEN 'f' THEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v' AND NOT attisdropped)
      ELSE NOT EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indimmediate
        AND (c.relreplident = 'd' AND i.indisprimary OR c.relreplident = 'i' AND i.indisreplident)) END
  LOOP
    EXECUTE format('ALTER PUBLICATION $1 DROP TABLE ONLY %s', published);
  END LOOP;
EXCEPTION WHEN others THEN
  RAISE WARNING 'the publication $1 could not be checked: %', SQLERRM;
END $body$;
CREATE EVENT TRIGGER $1 ON ddl_command_end WHEN TAG IN ('ALTER TABLE', 'DROP INDEX', 'DROP TYPE', 'DROP DOMAIN')
EXECUTE FUNCTION $1.guard();
