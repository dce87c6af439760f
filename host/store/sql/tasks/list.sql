-- Unpinned: the unused order and the null conditions fall away when Postgres plans it from its arguments.
WITH selected AS (
    (
        SELECT {task_columns}, NULL AS result, CASE WHEN @newest_first THEN -id ELSE id END AS place FROM turnwise.tasks
        WHERE @live AND CASE WHEN @newest_first THEN id < @after ELSE id > @after END
          AND {selected}
          AND CASE WHEN @state::text = 'parked' THEN parked ELSE @state IS NULL OR state::text = @state END
        ORDER BY CASE WHEN @newest_first THEN id END DESC, CASE WHEN NOT @newest_first THEN id END LIMIT @limit
    )
    UNION ALL
    (
        SELECT {task_columns}, result, CASE WHEN @newest_first THEN -id ELSE id END
        FROM turnwise.finished,
             LATERAL (SELECT coalesce(fairness_key, '__default__'), false, NULL::timestamptz, NULL::timestamptz, NULL::text, NULL::timestamptz, NULL::bigint)
                 AS live_only (class_key, parked, leased_at, lease_expires_at, reason, first_failed_at, behind)
        WHERE @finished AND CASE WHEN @newest_first THEN id < @after ELSE id > @after END
          AND {selected}
          AND (@state IS NULL OR state = @state)
        ORDER BY CASE WHEN @newest_first THEN id END DESC, CASE WHEN NOT @newest_first THEN id END LIMIT @limit
    )
    ORDER BY place LIMIT @limit
), measured AS (
    -- `octet_length` reads only a value's header, so a payload that is left out is never fetched.
    SELECT *, sum(
               octet_length(payload)::bigint + coalesce(octet_length(result), 0)
               + coalesce(octet_length(metadata), 0) + coalesce(octet_length(progress), 0)
           ) OVER in_order AS bytes,
           lag(id) OVER in_order IS NULL AS is_first, lead(id) OVER in_order IS NOT NULL AS is_followed
    FROM selected WINDOW in_order AS (ORDER BY place)
)
SELECT * FROM measured WHERE is_first OR bytes <= @max_bytes ORDER BY place
