UPDATE turnwise.turnwise_functions
SET release = @release::text[]::integer[], schema_name = 'turnwise', digest = @digest
WHERE singleton
