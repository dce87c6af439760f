SELECT turnwise.appoint_governors(@queue::text, @governors::bigint[], @revision::bigint) AS changed
