SELECT layers FROM unnest(@keys::text[] || '*'::text) AS key, turnwise.layers_of(ARRAY['', @queue], key, turnwise.now())
