-- Unique keys. A row of `unique_keys` names the newest task with its key, the holder. The key is taken
-- while the holder is live, and until `taken_until`, which `unique_for` sets.
--
-- `on_duplicate: replace` rewrites a holder that is not running. Otherwise the new task becomes the
-- holder, and stays out of line for as long as `tasks.behind` names its twin.
--
-- An enqueue may hold these locks for as long as the application likes, so an outcome never waits for
-- them. What it has to skip is mended later: a row whose key is not taken gives way to the next task that
-- wants it, and the scan calls `admit_successors` for twins that are gone.

CREATE OR REPLACE FUNCTION turnwise.is_live(task_id bigint) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM turnwise.tasks WHERE id = task_id AND NOT parked);
END
$$;

-- Takes the keys of the tasks that are about to be stored as `new_ids`. For each task, `ids` has its own
-- id or, for those at the places in `duplicates`, that of the holder. `twins` has the task to wait behind.
-- The holder of a duplicate that `replaces` is left locked.
CREATE OR REPLACE FUNCTION turnwise.take_unique_keys(
    queues text[], keys text[], unique_keys text[], unique_fors interval[], replaces boolean[], new_ids bigint[],
    OUT ids bigint[], OUT duplicates integer[], OUT twins bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := turnwise.now();
    contested record;
    is_settled boolean;
BEGIN
    -- A key's holder can change between any two statements; then we try again.
    LOOP
        -- Sorted, so that two batches with the same keys cannot deadlock.
        INSERT INTO turnwise.unique_keys (queue, class_key, unique_key, task_id, taken_until)
        SELECT new.queue, coalesce(new.key, '__default__'), new.unique_key, new.id, moment + new.unique_for
        FROM unnest(queues, keys, unique_keys, unique_fors, new_ids) AS new (queue, key, unique_key, unique_for, id)
        WHERE new.unique_key IS NOT NULL
        ORDER BY 1, 2, 3, 4
        ON CONFLICT DO NOTHING;

        SELECT array_agg(holder.id ORDER BY place), array_agg(place ORDER BY place) FILTER (WHERE holder.id <> new.id)
        INTO ids, duplicates
        FROM unnest(queues, keys, unique_keys, new_ids) WITH ORDINALITY AS new (queue, key, unique_key, id, place)
        CROSS JOIN LATERAL (
            -- Under REPEATABLE READ, a holder that has ended since the snapshot still shows beside ours.
            SELECT CASE WHEN new.unique_key IS NULL THEN new.id ELSE max(held.task_id) END AS id
            FROM turnwise.unique_keys AS held
            WHERE held.queue = new.queue AND held.unique_key = new.unique_key
              AND held.class_key = coalesce(new.key, '__default__')
        ) AS holder;
        is_settled := array_position(ids, NULL) IS NULL;
        EXIT WHEN is_settled AND duplicates IS NULL;

        FOR contested IN
            SELECT * FROM (
                SELECT queues[i] AS queue, coalesce(keys[i], '__default__') AS class_key, unique_keys[i] AS unique_key,
                       ids[i] AS holder, min(i) FILTER (WHERE replaces[i]) AS replacer, turnwise.is_live(ids[i]) AS is_live
                FROM unnest(duplicates) AS i WHERE ids[i] NOT IN (SELECT unnest(new_ids))
                GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3
            ) AS held WHERE replacer IS NOT NULL OR NOT is_live
        LOOP
            IF NOT contested.is_live THEN
                DELETE FROM turnwise.unique_keys
                WHERE (queue, class_key, unique_key, task_id) = (contested.queue, contested.class_key, contested.unique_key, contested.holder)
                  AND (taken_until > moment) IS NOT TRUE;
                is_settled := is_settled AND NOT FOUND;
                CONTINUE;
            END IF;

            -- Producers take turns here, so none mistakes another's lock on the holder for a claim's.
            PERFORM FROM turnwise.unique_keys
            WHERE (queue, class_key, unique_key, task_id) = (contested.queue, contested.class_key, contested.unique_key, contested.holder)
            FOR UPDATE;
            IF NOT FOUND THEN
                is_settled := false;
                CONTINUE;
            END IF;
            -- A holder that someone has locked may be about to start.
            PERFORM FROM turnwise.tasks WHERE id = contested.holder AND state IN ('ready', 'retry_wait') FOR NO KEY UPDATE SKIP LOCKED;
            CONTINUE WHEN FOUND;

            UPDATE turnwise.unique_keys
            SET task_id = new_ids[contested.replacer], outlives_task = false,
                taken_until = greatest(taken_until, moment + unique_fors[contested.replacer])
            WHERE (queue, class_key, unique_key) = (contested.queue, contested.class_key, contested.unique_key);
            twins[contested.replacer] := contested.holder;
            is_settled := false;
        END LOOP;
        EXIT WHEN is_settled;
    END LOOP;
END
$$;

-- Gives each of the locked tasks `ids` the payload, the metadata and the times at its last place among `places`.
-- Returns those that were still live, in order.
CREATE OR REPLACE FUNCTION turnwise.replace_twins(
    places integer[], ids bigint[], payloads text[], metadatas text[],
    available_ats timestamptz[], delays interval[], deadlines timestamptz[], expiries interval[]
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := turnwise.now();
    replaced_ids bigint[];
BEGIN
    WITH replaced AS (
        UPDATE turnwise.tasks AS t
        SET payload = payloads[i], metadata = metadatas[i], deadline = coalesce(deadlines[i], moment + expiries[i]),
            -- The new payload is new work. A retry policy is never shown a failure without an attempt.
            progress = NULL, attempts = (t.state = 'retry_wait')::integer,
            first_failed_at = CASE WHEN t.state = 'retry_wait' THEN moment END,
            -- A twin that is due keeps its place, or frequent edits would keep it at the back of the line.
            available_at = coalesce(available_ats[i], moment + delays[i], least(t.available_at, moment))
        FROM (SELECT max(place) AS i FROM unnest(places) AS place GROUP BY ids[place]) AS latest
        CROSS JOIN LATERAL (
            SELECT ctid AS address, available_at FROM turnwise.tasks WHERE id = ids[i] AND NOT parked OFFSET 0
        ) AS old
        WHERE t.ctid = old.address
        RETURNING t.id, t.queue, t.priority, t.class_key, t.type, t.requires, t.flow, t.in_line,
                  least(t.available_at, old.available_at) AS available_at
    ), marked AS (
        -- From the earlier of its two places, so that no count of its lane is left wrong.
        INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, flow, available_at, task_id, announce)
        SELECT queue, priority, class_key, type, requires, flow, min(available_at), min(id),
               (SELECT notify FROM turnwise.deployment WHERE singleton)
        FROM replaced WHERE in_line GROUP BY queue, priority, class_key, type, requires, flow
    )
    SELECT array_agg(id ORDER BY id) INTO replaced_ids FROM replaced;
    RETURN replaced_ids;
END
$$;

-- Lets the tasks that wait behind `twins` into line.
CREATE OR REPLACE FUNCTION turnwise.admit_successors(twins bigint[]) RETURNS void
LANGUAGE plpgsql STRICT AS $$
BEGIN
    WITH admitted AS (
        UPDATE turnwise.tasks SET behind = NULL
        WHERE id = ANY (ARRAY(SELECT id FROM turnwise.tasks WHERE behind = ANY (twins) FOR NO KEY UPDATE SKIP LOCKED))
        RETURNING id, queue, priority, class_key, type, requires, flow, gated, available_at
    )
    INSERT INTO turnwise.markers (queue, priority, class_key, type, requires, flow, ordered, available_at, task_id, announce)
    SELECT queue, priority, class_key, type, requires, flow, gated, min(available_at), min(id),
           (SELECT notify FROM turnwise.deployment WHERE singleton)
    FROM admitted GROUP BY queue, priority, class_key, type, requires, flow, gated;
END
$$;

-- Frees the keys of tasks that are no longer live.
CREATE OR REPLACE FUNCTION turnwise.free_unique_keys(departures turnwise.departure[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    moment constant timestamptz := turnwise.now();
    may_have_successors bigint[];
BEGIN
    WITH departed AS MATERIALIZED (
        SELECT d.id, held.address, held.taken_until > moment AS stays_taken,
               -- A successor that is cancelled hands the key back.
               CASE WHEN d.behind IS NOT NULL AND turnwise.is_live(d.behind) THEN d.behind END AS heir
        FROM unnest(departures) AS d LEFT JOIN LATERAL (
            SELECT ctid AS address, taken_until FROM turnwise.unique_keys AS u
            WHERE u.queue = d.queue AND u.class_key = d.class_key AND u.unique_key = d.unique_key AND u.task_id = d.id
            FOR UPDATE SKIP LOCKED
        ) AS held ON true
        WHERE d.unique_key IS NOT NULL
    ), freed AS (
        DELETE FROM turnwise.unique_keys
        WHERE ctid = ANY (ARRAY(SELECT address FROM departed WHERE heir IS NULL AND stays_taken IS NOT TRUE))
    ), kept AS (
        UPDATE turnwise.unique_keys AS u SET task_id = coalesce(heir, id), outlives_task = heir IS NULL
        FROM departed WHERE u.ctid = address AND (heir IS NOT NULL OR stays_taken)
    )
    SELECT array_agg(id) INTO may_have_successors FROM departed WHERE address IS NULL;
    PERFORM turnwise.admit_successors(may_have_successors);
END
$$;

-- Gives locked, parked tasks their keys again, unless a live task has them. Returns those that got one.
CREATE OR REPLACE FUNCTION turnwise.retake_unique_keys(ids bigint[]) RETURNS SETOF bigint
LANGUAGE plpgsql AS $$
DECLARE
    wanted record;
    until timestamptz;
BEGIN
    -- In the order in which an enqueue takes keys, so that the two cannot deadlock.
    FOR wanted IN
        SELECT queue, class_key, unique_key, min(id) AS id FROM turnwise.tasks
        WHERE id = ANY (ids) AND unique_key IS NOT NULL GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
    LOOP
        -- The subquery fixes the holder: one that is committed meanwhile would not show as live.
        DELETE FROM turnwise.unique_keys
        WHERE (queue, class_key, unique_key) = (wanted.queue, wanted.class_key, wanted.unique_key) AND task_id = (
            SELECT task_id FROM turnwise.unique_keys
            WHERE (queue, class_key, unique_key) = (wanted.queue, wanted.class_key, wanted.unique_key) AND NOT turnwise.is_live(task_id)
        )
        RETURNING taken_until INTO until;
        INSERT INTO turnwise.unique_keys (queue, class_key, unique_key, task_id, taken_until)
        VALUES (wanted.queue, wanted.class_key, wanted.unique_key, wanted.id, until) ON CONFLICT DO NOTHING;
        IF FOUND THEN
            RETURN NEXT wanted.id;
        END IF;
    END LOOP;
END
$$;
