SELECT turnwise.impose_limits(@queue::text, @limits::text::jsonb)
