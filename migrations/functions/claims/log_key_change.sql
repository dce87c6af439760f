-- The trigger on `key_settings`. A change of the deployment raises its revision before all else.
CREATE OR REPLACE FUNCTION turnwise.log_key_change() RETURNS trigger
LANGUAGE plpgsql AS $$
DECLARE
    layer constant turnwise.key_settings := coalesce(NEW, OLD);
BEGIN
    INSERT INTO turnwise.key_changes (revision, at, expires_at, queue, key, field)
    SELECT revision, turnwise.now(), NEW.expires_at, layer.queue, layer.key, layer.field FROM turnwise.deployment WHERE singleton;
    RETURN NULL;
END
$$;
