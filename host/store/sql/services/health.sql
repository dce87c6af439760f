-- Unpinned: it sums up a small table whole.
SELECT service,
       max(succeeded_at) AS succeeded_at,
       count(*) FILTER (WHERE live) AS hosts,
       min(host || ': ' || failure) FILTER (WHERE live) AS failure
FROM (
    SELECT *, running AND seen_at > turnwise.now() - @silence::interval AS live FROM turnwise.host_services
) AS reports
GROUP BY service ORDER BY service
