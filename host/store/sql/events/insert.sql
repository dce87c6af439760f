INSERT INTO turnwise.unpublished_events (at, kind, queue, reason)
SELECT turnwise.now(), @kind::text, queue, reason FROM unnest(@queues::text[], @reasons::text[]) AS given (queue, reason)
