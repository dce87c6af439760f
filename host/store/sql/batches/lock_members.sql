-- With `batch =`, the primary key would give this order too, and a plan might walk every task for it.
SELECT id FROM turnwise.tasks WHERE (batch, id) > (@batch::bigint, @after::bigint) AND batch <= @batch
ORDER BY batch, id LIMIT @limit FOR UPDATE
