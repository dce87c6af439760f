DELETE FROM turnwise.host_policies WHERE host = @host
