SELECT wasm FROM turnwise.components WHERE digest = @digest
