-- Cursors follow time closely enough that only the start of the log needs a look.
DELETE FROM turnwise.events WHERE ctid = ANY (ARRAY(
    SELECT address FROM (SELECT ctid AS address, at FROM turnwise.events ORDER BY cursor LIMIT @limit) AS oldest
    WHERE at <= turnwise.now() - @retention::interval
      AND (SELECT at FROM turnwise.events ORDER BY cursor LIMIT 1) <= turnwise.now() - @retention
))
