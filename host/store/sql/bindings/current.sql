SELECT DISTINCT ON (queue, slot, governor)
       revision, queue, slot, governor, max_stall_s, action, name, digest, config, at, faults, last_fault, previous,
       (SELECT interface FROM turnwise.components AS c WHERE c.digest = b.digest)
FROM turnwise.bindings AS b ORDER BY queue, slot, governor, revision DESC
