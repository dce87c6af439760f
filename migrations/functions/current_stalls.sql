-- The stalls that still last: the key has had no start of its own since.
CREATE OR REPLACE FUNCTION turnwise.current_stalls() RETURNS SETOF turnwise.stalls
LANGUAGE sql STABLE AS $$
    SELECT * FROM turnwise.stalls AS s
    WHERE kind <> 'key' OR (
        SELECT bool_or(due_at IS NOT NULL) AND (max(started_at) > greatest(s.since, s.rescued_at)) IS NOT TRUE
        FROM turnwise.classes WHERE queue = s.queue AND class_key = s.name
    )
$$;
