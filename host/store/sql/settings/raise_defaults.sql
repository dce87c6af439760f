-- `greatest` ignores a null.
UPDATE turnwise.deployment
SET default_retention = greatest(default_retention, @retention),
    default_event_retention = greatest(default_event_retention, @event_retention)
WHERE singleton
