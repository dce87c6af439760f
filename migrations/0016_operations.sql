-- An event says with which role it was caused. A transaction that acts for one sets `turnwise_request.role`,
-- so no statement that writes an event has to pass it on.
ALTER TABLE turnwise.unpublished_events ADD COLUMN role text;
ALTER TABLE turnwise.unpublished_events ALTER role SET DEFAULT nullif(current_setting('turnwise_request.role', true), '');
ALTER TABLE turnwise.events ADD COLUMN role text;

-- Finds the rare kinds among the completions, which it leaves out so that they cost no more to publish.
CREATE INDEX events_by_kind ON turnwise.events (kind, cursor) WHERE kind <> 'done';

-- What a component was uploaded as. One that came with a binding has that binding's name instead.
ALTER TABLE turnwise.components ADD COLUMN name text;
