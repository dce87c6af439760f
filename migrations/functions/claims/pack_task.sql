-- A ready task as a claim reads it, in 40 bytes. A large claim reads thousands, and as columns they
-- would cost more to send and to parse than to find. `store::backlog` unpacks it.
CREATE OR REPLACE FUNCTION turnwise.pack_task(
    address tid, available_at timestamptz, id bigint, deadline timestamptz, attempts integer, weight smallint, bytes integer
) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
    SELECT (tidsend(address) || timestamptz_send(available_at)) || (int8send(id) || timestamptz_send(coalesce(deadline, 'infinity')))
        || (int4send(attempts) || int2send(weight) || int4send(bytes))
$$;
