-- Unpinned: the id at which a search has passed `@span` rows of one table. Parked tasks and batches have indexes of their own.
SELECT greatest(
    (SELECT id FROM turnwise.tasks
     WHERE @live AND id < @before AND (parked OR NOT @only_parked) AND (@batch::bigint IS NULL OR batch = @batch)
     ORDER BY id DESC OFFSET @span LIMIT 1),
    (SELECT id FROM turnwise.finished WHERE @finished AND id < @before ORDER BY id DESC OFFSET @span LIMIT 1)
) AS floor
