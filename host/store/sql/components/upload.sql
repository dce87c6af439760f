INSERT INTO turnwise.components AS stored (digest, interface, wasm, name) VALUES (@digest, @interface, @wasm, @name)
ON CONFLICT (digest) DO UPDATE SET name = excluded.name WHERE excluded.name <> coalesce(stored.name, '')
