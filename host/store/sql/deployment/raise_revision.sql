UPDATE turnwise.deployment SET revision = revision + 1 WHERE singleton RETURNING turnwise.announce('deployment')
