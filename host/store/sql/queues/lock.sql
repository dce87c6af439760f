SELECT turnwise.lock_queue(@key::bigint, @patience_us::bigint * interval '1 microsecond') AS waited_us
