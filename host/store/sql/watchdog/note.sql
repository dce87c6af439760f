-- Replaces the stalls of one kind in a range of names, with an event for each that is new. A key that
-- has started only because it was rescued stays listed. Unless `at_once`, a new stall is not rescued yet.
WITH found AS MATERIALIZED (
    SELECT * FROM unnest(@names::text[], @sinces::timestamptz[], @causes::text[], @task_ids::bigint[], @reasons::text[])
        AS found (name, since, cause, task_id, reason)
), ended AS (
    DELETE FROM turnwise.stalls AS s
    WHERE queue = @queue AND kind = @kind AND (name > @after OR @after = '') AND (name <= @through::text) IS NOT FALSE
      AND name NOT IN (SELECT name FROM found) AND NOT (
          kind = 'key' AND rescued_at IS NOT NULL
          AND EXISTS (SELECT FROM turnwise.current_stalls() WHERE (queue, kind, name) = (s.queue, s.kind, s.name) OFFSET 0)
      )
), logged AS (
    INSERT INTO turnwise.unpublished_events (at, kind, queue, reason)
    SELECT turnwise.now(), 'key_stalled', @queue, reason FROM found
    WHERE NOT EXISTS (SELECT FROM turnwise.current_stalls() WHERE (queue, kind, name) = (@queue, @kind, found.name) OFFSET 0)
)
INSERT INTO turnwise.stalls AS s (queue, kind, name, since, cause, task_id)
SELECT @queue, @kind, name, since, cause, CASE WHEN @at_once OR EXISTS (
    SELECT FROM turnwise.stalls WHERE (queue, kind, name) = (@queue, @kind, found.name) AND cause = found.cause OFFSET 0
) THEN task_id END FROM found
ON CONFLICT (queue, kind, name) DO UPDATE SET since = excluded.since, cause = excluded.cause, task_id = excluded.task_id
WHERE (s.since, s.cause, s.task_id) IS DISTINCT FROM (excluded.since, excluded.cause, excluded.task_id)
