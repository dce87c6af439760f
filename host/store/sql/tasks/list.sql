-- Unpinned: the conditions that are null fall away when Postgres plans it from its arguments.
WITH selected AS (
    (
        SELECT {task_columns}, NULL AS result FROM turnwise.tasks
        WHERE @live AND id > @after
          AND (@ids::bigint[] IS NULL OR id = ANY (@ids))
          AND (@queue::text IS NULL OR queue = @queue)
          AND (@key::text IS NULL OR class_key = @key)
          AND (@type::text IS NULL OR type = @type)
          AND (@flow::text IS NULL OR flow = @flow)
          AND (@batch::bigint IS NULL OR batch = @batch)
          -- `parked` has an index, which `state` has not.
          AND (@reason::text IS NULL OR parked AND strpos(reason, @reason) > 0)
          AND CASE WHEN @state::text = 'parked' THEN parked ELSE @state IS NULL OR state::text = @state END
        ORDER BY id LIMIT @limit
    )
    UNION ALL
    (
        SELECT {task_columns}, result
        FROM turnwise.finished,
             (SELECT NULL::timestamptz, NULL::timestamptz, NULL::text, NULL::timestamptz, NULL::bigint)
                 AS live_only (leased_at, lease_expires_at, reason, first_failed_at, behind)
        WHERE @finished AND id > @after
          AND (@ids IS NULL OR id = ANY (@ids))
          AND (@queue IS NULL OR queue = @queue)
          AND (@key IS NULL OR coalesce(fairness_key, '__default__') = @key)
          AND (@type IS NULL OR type = @type)
          AND (@flow IS NULL OR flow = @flow)
          AND (@batch IS NULL OR batch = @batch)
          AND @reason IS NULL
          AND (@state IS NULL OR state = @state)
        ORDER BY id LIMIT @limit
    )
    ORDER BY id LIMIT @limit
), measured AS (
    -- `octet_length` reads only a value's header, so a payload that is left out is never fetched.
    SELECT *, sum(
               octet_length(payload)::bigint + coalesce(octet_length(result), 0)
               + coalesce(octet_length(metadata), 0) + coalesce(octet_length(progress), 0)
           ) OVER by_id AS bytes,
           lag(id) OVER by_id IS NULL AS is_first, lead(id) OVER by_id IS NOT NULL AS is_followed
    FROM selected WINDOW by_id AS (ORDER BY id)
)
SELECT * FROM measured WHERE is_first OR bytes <= @max_bytes ORDER BY id
