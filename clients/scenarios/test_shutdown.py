"""SIGTERM."""

from proxy import CLAIM, OUTCOME
from waiting import eventually


def test_an_idle_worker_exits(subject, proxy):
    worker = subject.work()
    eventually("it claims", lambda: proxy.bodies(CLAIM))
    worker.terminate()
    assert worker.exit_status(within=10) == 0


def test_a_running_handler_ends_and_no_other_starts(subject, server):
    running = server.enqueue("block", {"seconds": 4})
    waiting = server.enqueue("echo", 1)
    worker = subject.work(lease=3)
    worker.wait_for(f"start {running}")
    worker.terminate()
    assert worker.exit_status() == 0
    assert server.history(running) == ["completed"]
    task = server.task(waiting)
    assert (task["state"], task["attempts"], worker.starts) == ("ready", 0, [running])


def test_after_the_grace_a_task_is_released_with_no_attempt_spent(subject, server):
    id = server.enqueue("wait")
    worker = subject.work(grace=1)
    worker.wait_for(f"start {id}")
    worker.terminate()
    assert worker.exit_status() == 0
    task = server.task(id)
    assert (task["state"], task["attempts"], task["progress"]) == (
        "ready",
        0,
        "waiting",
    )
    assert f"end {id}" in worker.lines


def test_the_last_outcome_outlasts_a_short_outage(subject, server, proxy):
    id, outage = server.enqueue("block", {"seconds": 1}), proxy.answer_503(OUTCOME, 2)
    worker = subject.work()
    worker.wait_for(f"start {id}")
    worker.terminate()
    assert worker.exit_status() == 0
    assert (server.history(id), outage.dealt) == (["completed"], 2)
