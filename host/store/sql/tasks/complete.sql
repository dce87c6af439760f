SELECT turnwise.end_tasks(@ids, @execution_ids, 'done', @keep, skip_locked => false) AS missed
