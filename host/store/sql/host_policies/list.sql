SELECT host, queue, slot, governor, revision, digest FROM turnwise.host_policies
WHERE seen_at > turnwise.now() - @age::interval ORDER BY host, queue, slot, governor
