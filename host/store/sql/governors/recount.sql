SELECT turnwise.recount_types(@queue::text)
