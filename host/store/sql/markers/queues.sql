-- The queues that have markers, by stepping through the index, so that idle queues cost nothing.
WITH RECURSIVE marked AS (
    SELECT min(queue) AS queue FROM turnwise.markers
    UNION ALL
    SELECT (SELECT min(queue) FROM turnwise.markers WHERE queue > marked.queue) FROM marked WHERE queue IS NOT NULL
)
SELECT queue, (
    -- Changes with each transaction that adds a marker. NULL where there are too many to read.
    SELECT CASE WHEN count(*) < 16 THEN sum(xmin::text::bigint)::bigint END
    FROM (SELECT xmin FROM turnwise.markers WHERE queue = marked.queue LIMIT 16) AS few
) AS stamp
FROM marked WHERE queue IS NOT NULL
