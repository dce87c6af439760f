"""Waiting for what another process does."""

import time

# Generous, for a busy machine. Only a failing test waits this long.
PATIENCE = 40


def eventually(what, condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)
    return value
