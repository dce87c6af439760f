SELECT turnwise.end_tasks(
    @ids::bigint[], @execution_ids::uuid[], @costs::bigint[], 'done', @keep, skip_locked => @skip_locked, results => @results::text::jsonb
) AS missed
