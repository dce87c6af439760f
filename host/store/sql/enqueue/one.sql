-- Takes and gives what many.sql does, for a batch of one.
SELECT ARRAY[id] AS ids, CASE WHEN duplicate THEN ARRAY[1] END AS duplicates, replaced,
       CASE WHEN id IS NULL THEN 1 END AS refused, refused_field
FROM turnwise.add_task(turnwise.make_task(
    (@queues)[1], (@types)[1], (@payloads)[1], (@priorities)[1], (@keys)[1], (@weights)[1], (@requirements)[1],
    (@available_ats)[1], (@delays)[1], (@deadlines)[1], (@expiries)[1], (@unique_keys)[1], (@parents)[1],
    (@flows)[1], (@ordereds)[1], (@batches)[1], (@metadatas)[1], (@attempt_limits)[1], (@timeouts)[1], (@replaces)[1], (@unique_fors)[1]
))
