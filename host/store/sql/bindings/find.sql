SELECT revision, queue, slot, governor, max_stall_s, action, name, digest, config, at, faults, last_fault, previous,
       (SELECT interface FROM turnwise.components AS c WHERE c.digest = b.digest)
FROM turnwise.bindings AS b WHERE revision = @revision
