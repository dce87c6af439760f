SELECT turnwise.open_batch(@then::text::json) AS id
