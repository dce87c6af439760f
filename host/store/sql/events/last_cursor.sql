-- `given` is from the sequence, since retention may have removed the last event itself. The sequence also
-- counts events that are not committed yet, so a reader may move on only as far as `visible`.
SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence('turnwise.events', 'cursor')), 0) AS given,
       coalesce((SELECT max(cursor) FROM turnwise.events), 0) AS visible
