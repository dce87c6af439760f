SELECT ids, duplicates, replaced, refused, refused_field
FROM turnwise.add_tasks(
    @queues, @types, @payloads, @priorities, @keys, @weights, @requirements,
    @available_ats, @delays, @deadlines, @expiries, @unique_keys, @parents,
    @flows, @ordereds, @batches, @metadatas, @attempt_limits, @timeouts, @replaces, @unique_fors
)
