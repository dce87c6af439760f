SELECT release > @release::text[]::integer[] AS is_later, schema_name <> 'turnwise' AS is_renamed, digest <> @digest AS differs
FROM turnwise.turnwise_functions WHERE singleton
