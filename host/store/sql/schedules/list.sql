-- A page ends with the schedule whose task takes it past `bytes`.
SELECT * FROM (
    SELECT *, sum(octet_length(task)) OVER (ORDER BY name) - octet_length(task) AS bytes_before
    FROM turnwise.schedules WHERE name > @after ORDER BY name LIMIT @limit
) AS page WHERE bytes_before < @bytes::bigint
