SELECT id, turnwise.review_batch(id) AS outcome
FROM unnest(ARRAY(SELECT id FROM turnwise.batches WHERE to_review AND id > @after ORDER BY id LIMIT @limit)) AS id
