-- From the sequence, since retention may have removed the last event itself.
SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence('turnwise.events', 'cursor')), 0) AS cursor
