INSERT INTO turnwise.bindings (at, queue, slot, governor, max_stall_s, action, name, digest, config, previous)
VALUES (turnwise.now(), @queue, @slot, @governor, @max_stall_s, @action, @name, @digest, @config, @previous)
RETURNING revision
