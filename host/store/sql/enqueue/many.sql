SELECT ids, duplicates, orphan
FROM turnwise.add_tasks(
    @queues, @types, @payloads, @priorities, @keys, @weights, @requirements,
    @available_ats, @delays, @deadlines, @expiries, @unique_keys, @parents
)
