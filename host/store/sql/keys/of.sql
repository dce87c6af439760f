SELECT layers FROM unnest(@keys::text[] || '*'::text) AS key, turnwise.layers_of(@queue, key, turnwise.now())
