-- Ordered tasks are enqueued out of line, and a flow has one in line at a time. So claims know nothing
-- of order, and pay nothing for the tasks that wait.
--
-- This lets in the next task of each flow in `noted` whose last one has ended, and returns the lanes of the
-- tasks that are in line. Each entry's `head_id` is the least id in its flow's folded markers.
--
-- An earlier task may have committed since those were read. Its marker is then visible too, among
-- those of `writers`, and lowers the id from which the search starts.
CREATE OR REPLACE FUNCTION turnwise.admit_ordered(queue_name text, noted turnwise.lanes[], writers bigint[]) RETURNS turnwise.lanes[]
LANGUAGE plpgsql AS $$
DECLARE
    in_line turnwise.lanes[];
BEGIN
    WITH flows AS MATERIALIZED (
        SELECT n.class_key, n.flow, n.priority, f.address, f.admitted, f.from_id AS stored_id, least(f.from_id, n.head_id) AS from_id, t.lane,
               -- A cancelled task may still be running.
               t.state IS NOT NULL OR EXISTS (SELECT FROM turnwise.cancelled_leases WHERE task_id = f.admitted OFFSET 0) AS is_busy
        FROM unnest(noted) AS n LEFT JOIN LATERAL (
            SELECT ctid AS address, * FROM turnwise.ordered_flows WHERE (queue, class_key, flow) = (queue_name, n.class_key, n.flow) OFFSET 0
        ) AS f ON true LEFT JOIN LATERAL (
            SELECT state, CASE WHEN state = 'ready' THEN
                ROW(available_at, id, priority, queue, class_key, type, requires, flow, NULL)::turnwise.lanes END AS lane
            FROM turnwise.tasks WHERE id = f.admitted OFFSET 0
        ) AS t ON true
    ), idle AS MATERIALIZED (
        SELECT f.*, t.id, t.address AS task,
               EXISTS (SELECT FROM turnwise.tasks WHERE ctid = t.address AND gated FOR NO KEY UPDATE SKIP LOCKED) AS is_free
        FROM flows AS f LEFT JOIN LATERAL (
            SELECT id, ctid AS address FROM turnwise.tasks
            WHERE gated AND hashtextextended(flow, hashtextextended(class_key, hashtext(queue)))
                = hashtextextended(f.flow, hashtextextended(f.class_key, hashtext(queue_name)))
              AND id + 0 >= least(f.from_id, (
                  SELECT min(task_id) FROM turnwise.writer_ranges(writers) CROSS JOIN LATERAL (
                      SELECT task_id FROM turnwise.markers
                      WHERE ordered AND (queue, class_key, flow) = (queue_name, f.class_key, f.flow) AND writer BETWEEN low AND high
                      ORDER BY writer OFFSET 0
                  ) AS m
              ))
              AND (queue, class_key, flow) = (queue_name, f.class_key, f.flow)
            ORDER BY id + 0 LIMIT 1
        ) AS t ON true
        WHERE NOT f.is_busy
    ), admitted AS (
        UPDATE turnwise.tasks SET gated = false WHERE ctid = ANY (ARRAY(SELECT task FROM idle WHERE is_free))
        RETURNING ROW(available_at, id, priority, queue, class_key, type, requires, flow, NULL)::turnwise.lanes AS lane
    ), put_off AS (
        -- Someone holds the task locked, so the next fold tries again.
        INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, flow, ordered, available_at, task_id, announce)
        SELECT queue_name, priority, class_key, '', '{}', flow, true, turnwise.now(), id, false FROM idle WHERE id IS NOT NULL AND NOT is_free
    ), changed AS MATERIALIZED (
        SELECT address, class_key, flow, CASE WHEN is_free THEN id END AS admitted, id AS from_id FROM idle
        UNION ALL
        SELECT address, class_key, flow, admitted, from_id FROM flows WHERE is_busy AND from_id < stored_id
    ), inserted AS (
        INSERT INTO turnwise.ordered_flows (queue, class_key, flow, admitted, from_id)
        SELECT queue_name, class_key, flow, admitted, from_id FROM changed WHERE address IS NULL AND from_id IS NOT NULL
    ), updated AS (
        UPDATE turnwise.ordered_flows AS f SET admitted = c.admitted, from_id = c.from_id
        FROM changed AS c WHERE f.ctid = c.address AND c.from_id IS NOT NULL
    ), deleted AS (
        DELETE FROM turnwise.ordered_flows WHERE ctid = ANY (ARRAY(SELECT address FROM changed WHERE from_id IS NULL))
    )
    SELECT ARRAY(TABLE admitted UNION ALL SELECT lane FROM flows WHERE (lane).head_id IS NOT NULL) INTO in_line;
    RETURN in_line;
END
$$;
