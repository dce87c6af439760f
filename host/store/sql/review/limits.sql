-- The live limits on a queue and its types in the order in which they were set, and the rulings that they last gave.
SELECT moment, (
           SELECT json_agg(json_build_array(nullif(queue, ''), type, setting, expires_at) ORDER BY id)::text FROM turnwise.limit_settings
           WHERE queue IN ('', @queue::text) AND (expires_at IS NULL OR expires_at > moment)
       ) AS layers,
       (SELECT json_agg(r)::text FROM turnwise.rulings AS r WHERE queue = @queue AND kind > 'key' AND governor = -1 IS TRUE) AS rulings,
       (stored).counts_flows <> EXISTS (
           SELECT FROM turnwise.key_settings WHERE field = 'flow_max_running' AND queue IN ('', @queue)
       ) AS miscounts_flows
FROM turnwise.exact_time() AS moment, turnwise.find_queue(@queue)
