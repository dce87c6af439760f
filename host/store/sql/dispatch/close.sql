SELECT turnwise.close_dispatch(
    @queue::text, @now::timestamptz, @decisions::jsonb,
    @ids::bigint[], @addresses::tid[], @execution_ids::uuid[], @lengths_us::bigint[], @held::boolean
) AS written
