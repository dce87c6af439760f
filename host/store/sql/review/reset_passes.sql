-- Sets virtual time back to zero, and every pass down with it. Under a new policy or config strides
-- mean nothing, so then all service is forgotten.
WITH lowered AS (
    UPDATE turnwise.classes
    SET pass = CASE WHEN @new_policy::bigint IS NULL THEN greatest(pass - (@virtual_times::bigint[])[priority + 1], 0) ELSE 0 END,
        stride = CASE WHEN @new_policy IS NULL THEN stride END, version = DEFAULT
    WHERE queue = @queue AND (pass <> 0 OR stride IS NOT NULL)
)
UPDATE turnwise.queues
SET virtual_times = DEFAULT, lowest_passes = array_fill(0, '{10}'), policy_revision = coalesce(@new_policy, policy_revision)
WHERE queue = @queue
