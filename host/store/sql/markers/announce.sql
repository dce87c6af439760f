SELECT turnwise.announce('ready:' || @queue) FROM turnwise.deployment WHERE singleton AND notify
