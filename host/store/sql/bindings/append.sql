INSERT INTO turnwise.bindings (at, queue, slot, action, name, digest, config, previous)
VALUES (turnwise.now(), @queue, @slot, @action, @name, @digest, @config, @previous)
RETURNING revision
