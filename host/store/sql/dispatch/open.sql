SELECT moment, revision, virtual_times, turns, policy_revision, arrivals, behind, in_burst, needs_review, layers,
       young_starts, reserved, rescue_pause, has_overdue, governors, rulings, running_by_type
FROM turnwise.open_dispatch(@queue::text, @by_age::boolean, @burst_size::integer)
