-- Unpinned: it counts them all.
SELECT turnwise.legible(queue) AS queue, cause, count(*) AS stalls FROM turnwise.current_stalls() AS s GROUP BY s.queue, cause
