-- Unpinned: it reads the whole ledger. `to_jsonb`, because that of release 0.1 has no column `checksum`.
SELECT version, breaking, to_jsonb(m) ->> 'checksum' AS checksum FROM turnwise.turnwise_migrations AS m ORDER BY version
