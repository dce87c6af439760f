-- Unpinned: the conditions that are null fall away when Postgres plans it from its arguments.
SELECT id, turnwise.legible(queue) AS queue, class_key, turnwise.legible(type) AS type, state, attempts, enqueued_at, available_at, error
FROM (
    (
        SELECT id, queue, class_key, type, state::text, attempts, enqueued_at, available_at, coalesce(last_error, reason) AS error
        FROM turnwise.tasks
        WHERE @live AND id > @floor AND id < @before AND (parked OR NOT @only_parked)
          AND (@queue::text IS NULL OR queue = @queue)
          AND (@key::text IS NULL OR class_key = @key)
          AND (@type::text IS NULL OR type = @type)
          AND (@flow::text IS NULL OR flow = @flow)
          AND (@batch::bigint IS NULL OR batch = @batch)
          AND (@state::text IS NULL OR state::text = @state)
          AND (@reason::text IS NULL OR strpos(reason, @reason) > 0)
        ORDER BY id DESC LIMIT @limit
    )
    UNION ALL
    (
        SELECT id, queue, coalesce(fairness_key, '__default__'), type, state, attempts, enqueued_at, available_at, last_error
        FROM turnwise.finished
        WHERE @finished AND id > @floor AND id < @before
          AND (@queue IS NULL OR queue = @queue)
          AND (@key IS NULL OR coalesce(fairness_key, '__default__') = @key)
          AND (@type IS NULL OR type = @type)
          AND (@flow IS NULL OR flow = @flow)
          AND (@batch IS NULL OR batch = @batch)
          AND (@state IS NULL OR state = @state)
        ORDER BY id DESC LIMIT @limit
    )
    ORDER BY id DESC LIMIT @limit
) AS found
ORDER BY id DESC
