-- Unpinned: it may read every live task, but only when an operator returns `key_case` to `fold`.
SELECT key FROM turnwise.key_settings
WHERE key ~ '[A-Z]' AND (expires_at IS NULL OR expires_at > turnwise.now())
UNION ALL
SELECT class_key FROM turnwise.tasks WHERE class_key ~ '[A-Z]'
LIMIT 1
