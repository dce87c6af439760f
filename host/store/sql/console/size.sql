-- Unpinned: it reads no table.
SELECT pg_relation_size('turnwise.tasks') + pg_relation_size('turnwise.activity') + pg_relation_size('turnwise.classes')
     + pg_relation_size('turnwise.key_settings') AS bytes
