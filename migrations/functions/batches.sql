-- The place, from 1, of the first task that may not join the batch that it names; null if all may.
CREATE OR REPLACE FUNCTION turnwise.refused_member(batches bigint[], parents bigint[]) RETURNS integer
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT min(place) FROM unnest(batches) WITH ORDINALITY AS member (batch, place) WHERE batch IS NOT NULL);
END
$$;
