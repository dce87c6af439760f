-- A host knows how long ago a step succeeded; the time itself comes from the database's clock.
INSERT INTO turnwise.host_services (seen_at, succeeded_at, running, host, service, failure)
SELECT turnwise.now(), turnwise.now() - since_success, @running::boolean, @host::text, service, failure
FROM unnest(@services::text[], @since_success::interval[], @failures::text[]) AS report (service, since_success, failure)
ON CONFLICT (host, service) DO UPDATE
SET seen_at = excluded.seen_at, running = excluded.running, failure = excluded.failure,
    succeeded_at = coalesce(excluded.succeeded_at, host_services.succeeded_at)
