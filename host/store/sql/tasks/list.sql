-- Unpinned: the conditions that are null fall away when Postgres plans it from its arguments.
WITH selected AS (
    (
        SELECT {task_columns} FROM turnwise.tasks
        WHERE @live AND id > @after
          AND (@ids::bigint[] IS NULL OR id = ANY (@ids))
          AND (@queue::text IS NULL OR queue = @queue)
          AND (@key::text IS NULL OR class_key = @key)
          -- `parked` has an index, which `state` has not.
          AND (@reason::text IS NULL OR parked AND strpos(reason, @reason) > 0)
          AND CASE WHEN @state::text = 'parked' THEN parked ELSE @state IS NULL OR state::text = @state END
        ORDER BY id LIMIT @limit
    )
    UNION ALL
    (
        SELECT {task_columns}
        FROM turnwise.finished,
             (SELECT NULL::timestamptz, NULL::text, NULL::timestamptz) AS live_only (lease_expires_at, reason, first_failed_at)
        WHERE @finished AND id > @after
          AND (@ids IS NULL OR id = ANY (@ids))
          AND (@queue IS NULL OR queue = @queue)
          AND (@key IS NULL OR coalesce(fairness_key, '__default__') = @key)
          AND @reason IS NULL
          AND (@state IS NULL OR state = @state)
        ORDER BY id LIMIT @limit
    )
    ORDER BY id LIMIT @limit
), measured AS (
    -- `octet_length` reads only a value's header, so a payload that is left out is never fetched.
    SELECT *, sum(octet_length(payload)) OVER by_id AS bytes,
           lag(id) OVER by_id IS NULL AS is_first, lead(id) OVER by_id IS NOT NULL AS is_followed
    FROM selected WINDOW by_id AS (ORDER BY id)
)
SELECT * FROM measured WHERE is_first OR bytes <= @max_bytes ORDER BY id
