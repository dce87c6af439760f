SELECT coalesce(sum(turnwise.advance_schedule(name, ticks, next_at)), 0)::bigint AS enqueued
FROM json_to_recordset(@advances::text::json) AS advance (name text, ticks timestamptz[], next_at timestamptz)
