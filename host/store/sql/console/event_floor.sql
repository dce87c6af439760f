-- Unpinned: the cursor at which a search has passed `@span` events.
SELECT (SELECT cursor FROM turnwise.events WHERE cursor < @before ORDER BY cursor DESC OFFSET @span LIMIT 1) AS floor
