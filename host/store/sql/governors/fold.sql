SELECT FROM turnwise.fold_queue(@queue::text, turnwise.exact_time(), by_age => true, with_reports => true, burst_size => 2000, claiming => false)
