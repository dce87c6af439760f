SELECT turnwise.end_tasks(@ids, NULL, NULL, 'cancelled', @keep, skip_locked => false)
