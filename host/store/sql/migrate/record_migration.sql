INSERT INTO turnwise.turnwise_migrations (version, name, breaking, checksum) VALUES (@version, @name, @breaking, @checksum)
