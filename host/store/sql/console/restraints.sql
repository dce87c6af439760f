-- Unpinned: it lists every ruling in force for which a governor gave a reason.
SELECT r.queue, r.kind, r.name, book.governor, r.reason, (r.starts_left <= 1 OR r.max_running = 0) IS TRUE AS stops
FROM turnwise.rulings AS r
JOIN turnwise.queues AS q USING (queue)
JOIN turnwise.books AS book ON (book.queue, book.revision) = (r.queue, r.governor)
WHERE r.governor = ANY (q.governors) AND r.lapses_at > @now AND r.reason <> ''
ORDER BY r.queue, r.kind, r.name, r.governor
