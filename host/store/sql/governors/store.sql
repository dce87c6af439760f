SELECT turnwise.store_rulings(@queue::text, @governor::bigint, @ruled::jsonb, @lifted::jsonb) AS opened
