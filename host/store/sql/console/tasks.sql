-- Unpinned: the conditions that are null fall away when Postgres plans it from its arguments.
SELECT id, turnwise.legible(queue) AS queue, class_key, turnwise.legible(type) AS type, state, attempts, enqueued_at, available_at, error
FROM (
    (
        SELECT id, queue, class_key, type, state::text, attempts, enqueued_at, available_at, coalesce(last_error, reason) AS error
        FROM turnwise.tasks
        WHERE @live AND id > @floor AND id < @before AND (parked OR NOT @only_parked)
          AND {selected}
          AND (@state::text IS NULL OR state::text = @state)
        ORDER BY id DESC LIMIT @limit
    )
    UNION ALL
    (
        SELECT id, queue, class_key, type, state, attempts, enqueued_at, available_at, last_error
        FROM turnwise.finished,
             LATERAL (SELECT coalesce(fairness_key, '__default__'), false, NULL::text) AS live_only (class_key, parked, reason)
        WHERE @finished AND id > @floor AND id < @before
          AND {selected}
          AND (@state IS NULL OR state = @state)
        ORDER BY id DESC LIMIT @limit
    )
    ORDER BY id DESC LIMIT @limit
) AS found
ORDER BY id DESC
