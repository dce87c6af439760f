SELECT turnwise.next_due(@queue::text, @now::timestamptz) AS due_at
