SELECT turnwise.recount_types(@queue::text), turnwise.recount_flows(@queue)
