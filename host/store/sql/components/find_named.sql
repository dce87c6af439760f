-- Unpinned: it searches the bindings, which are few, by digest.
SELECT wasm, coalesce(name, (SELECT name FROM turnwise.bindings WHERE digest = @digest ORDER BY revision DESC LIMIT 1)) AS name
FROM turnwise.components WHERE digest = @digest
