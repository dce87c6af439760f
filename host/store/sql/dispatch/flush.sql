SELECT turnwise.flush_commits()
