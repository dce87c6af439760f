"""What is particular to a worker made of PHP processes."""

from pathlib import Path

import pytest
from proxy import OUTCOME
from waiting import eventually


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def start_program(server, tmp_path):
    """Has a handler wait for a program, and gives the task's id and the program's."""
    pid_file = tmp_path / "pid"
    id = server.enqueue("program", {"pid_file": str(pid_file)})
    pid = eventually(
        "it runs", lambda: pid_file.exists() and pid_file.read_text().strip()
    )
    assert is_running(pid)
    return id, pid


@pytest.mark.parametrize(
    ("type", "cause"),
    [
        ("exit", "exit()"),
        ("exhaust", "Allowed memory size"),
        ("kill", "signal 9"),
        ("binary", "the result cannot be written as JSON"),
        ("raise-binary", "bad \ufffd byte"),
        ("chatter", "progress: must be at most 8192 bytes"),
    ],
)
def test_a_broken_handler_fails_only_its_own_task(subject, server, type, cause):
    beside = server.enqueue("block", {"seconds": 1})
    broken = server.enqueue(type, max_attempts=1)
    after = server.enqueue("echo", 1)
    subject.work(slots=2)
    assert cause in server.wait_for(broken, "parked")["last_error"]
    for id in beside, after:
        server.wait_for(id, "done")
        assert server.history(id) == ["completed"]


@pytest.mark.parametrize("type", ["wrapper", "stubborn"])
def test_a_shutdown_spends_no_attempt_whatever_the_handler_catches(
    subject, server, type
):
    id = server.enqueue(type)
    worker = subject.work(grace=1)
    worker.wait_for(f"start {id}")
    worker.terminate()
    assert worker.exit_status() == 0
    assert server.history(id) == ["released"]


def test_a_cancelled_handler_takes_its_program_with_it(subject, server, tmp_path):
    subject.work(lease=3)
    id, pid = start_program(server, tmp_path)
    server.cancel(id)
    eventually("the program has ended", lambda: not is_running(pid))
    server.wait_for(server.enqueue("echo", 1), "done")


def test_no_work_outlives_a_killed_worker(subject, server, tmp_path):
    worker = subject.work()
    _, pid = start_program(server, tmp_path)
    worker.process.kill()
    eventually("the program has ended", lambda: not is_running(pid))


def test_half_a_surrogate_pair_fails_no_claim(subject, server):
    id = server.enqueue("echo", ["\ud83d", "😀", "\\ud83d", "\ude00\ud83d😀"])
    subject.work()
    result = server.wait_for(id, "done")["result"]
    assert result == ["\ufffd", "😀", "\\ud83d", "\ufffd\ufffd😀"]


def test_large_payloads_pass_between_the_processes(subject, server):
    payload = "é" * 150_000
    ids = server.enqueue_all([{"type": "echo", "payload": payload}] * 4)
    subject.work(slots=4)
    assert all(server.wait_for(id, "done")["result"] == payload for id in ids)


def test_a_result_too_large_for_a_request_parks_its_task(subject, server):
    id = server.enqueue("large", {"bytes": 17_000_000})
    subject.work([server])
    assert "too_large" in server.wait_for(id, "parked")["last_error"]


def test_outcomes_that_wait_go_together(subject, server, proxy):
    ids = server.enqueue_all([{"type": "echo"}] * 4)
    outage = proxy.answer_503(OUTCOME)
    subject.work(slots=4)
    eventually(
        "all four are in one request",
        lambda: any(len(body["outcomes"]) == 4 for body in proxy.bodies(OUTCOME)),
    )
    outage.end()
    for id in ids:
        server.wait_for(id, "done")


def test_an_unrecorded_outcome_is_named_and_fails_the_shutdown(subject, server, proxy):
    id, outage = server.enqueue("echo", 1), proxy.answer_503(OUTCOME)
    worker = subject.work()
    eventually("the outcome is sent", lambda: outage.dealt)
    worker.terminate()
    assert worker.exit_status() != 0
    assert (
        f"task {id} may run again: its outcome (complete) was not recorded"
        in worker.log
    )


def test_tasks_whose_leases_expired_twice_run_one_at_a_time(subject, server):
    ids = server.enqueue_all([{"type": "block", "payload": {"seconds": 0.5}}] * 3)

    def states():
        return {server.task(id)["state"] for id in ids}

    for _ in range(2):
        claimed = server.post("/v1/queues/default/claims", {"max": 3, "lease": "100ms"})
        assert len(claimed["tasks"]) == 3
        eventually("the tasks are back", lambda: states() == {"ready"})
    worker = subject.work(slots=3)
    eventually("the tasks are done", lambda: states() == {"done"})
    assert worker.most_at_once == 1
    assert [server.task(id)["attempts"] for id in ids] == [3, 3, 3]
