SELECT pg_try_advisory_xact_lock(@key::bigint) AS locked
