UPDATE turnwise.bindings
SET faults = faults + @faults, last_fault = @last_fault,
    streak = CASE WHEN streak_began > turnwise.now() - @window::interval THEN streak + 1 ELSE 1 END,
    streak_began = CASE WHEN streak_began > turnwise.now() - @window THEN streak_began ELSE turnwise.now() END
WHERE revision = @revision
RETURNING streak
