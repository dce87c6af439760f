-- The first two step from queue to queue in an index, so their cost does not follow the rows.
WITH RECURSIVE marked AS (
    SELECT min(queue) AS queue FROM turnwise.markers
    UNION ALL
    SELECT (SELECT min(queue) FROM turnwise.markers WHERE queue > marked.queue) FROM marked WHERE queue IS NOT NULL
), reported AS (
    SELECT min(queue) AS queue FROM turnwise.reports
    UNION ALL
    SELECT (SELECT min(queue) FROM turnwise.reports WHERE queue > reported.queue) FROM reported WHERE queue IS NOT NULL
)
SELECT queue FROM marked WHERE queue IS NOT NULL
UNION SELECT queue FROM reported WHERE queue IS NOT NULL
UNION SELECT queue FROM turnwise.queues WHERE in_burst OR tidied_at <= turnwise.now() - @every::interval
