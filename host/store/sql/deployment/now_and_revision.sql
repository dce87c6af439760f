SELECT turnwise.now() AS now, revision FROM turnwise.deployment WHERE singleton
