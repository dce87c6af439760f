SELECT turnwise.recount_flows(@queue::text)
