SELECT turnwise.end_tasks(@ids, NULL, 'cancelled', @keep, skip_locked => false)
