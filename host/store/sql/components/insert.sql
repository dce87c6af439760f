INSERT INTO turnwise.components (digest, interface, wasm) VALUES (@digest, @interface, @wasm) ON CONFLICT DO NOTHING
