INSERT INTO turnwise.host_policies (seen_at, host, queue, slot, governor, revision, digest)
SELECT turnwise.now(), @host, * FROM unnest(@queues::text[], @slots::text[], @governors::text[], @revisions::bigint[], @digests::text[])
