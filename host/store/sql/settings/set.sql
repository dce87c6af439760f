-- A null leaves its setting as it is. No row is written unless something changes.
UPDATE turnwise.deployment
SET retention = coalesce(@retention, retention),
    event_retention = coalesce(@event_retention, event_retention),
    max_stall = coalesce(@max_stall, max_stall),
    notify = coalesce(@notify, notify),
    fold_keys = coalesce(@fold_keys, fold_keys)
WHERE singleton AND (
    retention IS DISTINCT FROM coalesce(@retention, retention)
    OR event_retention IS DISTINCT FROM coalesce(@event_retention, event_retention)
    OR max_stall IS DISTINCT FROM coalesce(@max_stall, max_stall)
    OR notify IS DISTINCT FROM coalesce(@notify, notify)
    OR fold_keys IS DISTINCT FROM coalesce(@fold_keys, fold_keys)
)
