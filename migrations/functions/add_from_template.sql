-- Enqueues a task that was stored for later, with `facts` added to its metadata under `name`.
CREATE OR REPLACE FUNCTION turnwise.add_from_template(task turnwise.new_task, name text, facts json) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    -- Spliced as text, since jsonb would respell the numbers and escapes that are there.
    members constant text := btrim(left(substr(btrim(coalesce(task.metadata, '{}'), E' \t'), 2), -1), E' \t');
BEGIN
    task.metadata := format('{%s%s:%s}', nullif(members, '') || ',', to_json(name), facts);
    RETURN (turnwise.add_task(task)).id;
END
$$;

REVOKE ALL ON FUNCTION turnwise.add_from_template FROM PUBLIC;
