-- `behind > 0` gives the index a condition to start from.
SELECT turnwise.admit_successors(array_agg(behind))
FROM (SELECT behind FROM turnwise.tasks WHERE behind > 0 AND NOT turnwise.is_live(behind) LIMIT @limit) AS waiting
