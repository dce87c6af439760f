-- Those of the queues that have gained tasks since they were seen with this count of arrivals.
SELECT seen.queue FROM unnest(@queues::text[], @arrivals::bigint[]) AS seen (queue, arrivals)
LEFT JOIN LATERAL (SELECT (stored).arrivals, (stored).marker_writers FROM turnwise.find_queue(seen.queue)) AS q ON true
WHERE coalesce(q.arrivals, 0) <> seen.arrivals
   OR EXISTS (SELECT FROM turnwise.unfolded_markers(seen.queue, coalesce(q.marker_writers, '{0}')) OFFSET 0)
