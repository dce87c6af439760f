INSERT INTO turnwise.host_policies (seen_at, host, queue, slot, revision, digest)
SELECT turnwise.now(), @host, * FROM unnest(@queues::text[], @slots::text[], @revisions::bigint[], @digests::text[])
