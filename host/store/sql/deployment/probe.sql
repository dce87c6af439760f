SELECT turnwise.announce('probe')
