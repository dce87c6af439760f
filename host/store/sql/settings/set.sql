-- A null leaves its setting as it is. No row is written unless something changes.
UPDATE turnwise.deployment
SET retention = coalesce(@retention, retention),
    event_retention = coalesce(@event_retention, event_retention),
    notify = coalesce(@notify, notify)
WHERE singleton AND (
    retention IS DISTINCT FROM coalesce(@retention, retention)
    OR event_retention IS DISTINCT FROM coalesce(@event_retention, event_retention)
    OR notify IS DISTINCT FROM coalesce(@notify, notify)
)
