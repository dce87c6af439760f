-- The function's refusal of an unknown batch would abort the application's transaction.
SELECT turnwise.close_batch(id) FROM turnwise.batches WHERE id = @id
