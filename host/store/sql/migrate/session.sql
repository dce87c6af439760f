SELECT pg_backend_pid() AS pid, setting::bigint AS lock_timeout_ms FROM pg_settings WHERE name = 'lock_timeout'
