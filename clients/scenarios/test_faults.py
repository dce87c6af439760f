"""Lost replies, outages and leases."""

import time

import pytest
from proxy import ANY, CLAIM, HEARTBEAT, OUTAGE, OUTCOME
from waiting import eventually

# Long enough for a busy machine to send a heartbeat in time.
LEASE = 3


def assert_ran_once(server, id, *workers):
    server.wait_for(id, "done")
    assert server.history(id) == ["completed"]
    assert sum(worker.starts.count(id) for worker in workers) == 1


def test_a_claim_whose_reply_is_lost_is_repeated(subject, server, proxy):
    id, fault = server.enqueue("echo", 1), proxy.lose_reply(CLAIM)
    assert_ran_once(server, id, subject.work())
    first, second = proxy.bodies(CLAIM)[:2]
    assert fault.dealt == 1
    assert first["request_id"] == second["request_id"]


def test_an_outcome_whose_reply_is_lost_is_repeated(subject, server, proxy):
    id, _ = server.enqueue("echo", 1), proxy.lose_reply(OUTCOME)
    worker = subject.work()
    eventually("the outcome is repeated", lambda: len(proxy.bodies(OUTCOME)) == 2)
    assert_ran_once(server, id, worker)
    assert_ran_once(server, server.enqueue("echo", 2), worker)


@pytest.mark.parametrize("path", [CLAIM, OUTCOME], ids=["claim", "outcome"])
def test_a_503_is_logged_and_outlasted(subject, server, proxy, path):
    id, fault = server.enqueue("echo", 1), proxy.answer_503(path, times=3)
    worker = subject.work()
    assert_ran_once(server, id, worker)
    assert fault.dealt == 3
    assert OUTAGE in worker.log


@pytest.mark.parametrize(
    "path", [CLAIM, HEARTBEAT, OUTCOME], ids=["claim", "heartbeat", "outcome"]
)
def test_a_proxys_404_is_an_outage(subject, server, proxy, path):
    # Its progress takes a heartbeat, and is dropped if the lease is taken for lost.
    id, fault = server.enqueue("resume"), proxy.answer_404(path, times=2)
    worker = subject.work()
    server.wait_for(id, "done")
    assert (server.history(id), fault.dealt) == (["snoozed", "completed"], 2)
    assert "the URL is wrong, or the server behind a proxy is down" in worker.log


def test_a_blocking_handler_outlasts_its_lease_and_runs_once(subject, server, proxy):
    id = server.enqueue("block", {"seconds": 2.5 * LEASE})
    fault = proxy.answer_503(HEARTBEAT, times=1)
    workers = [subject.work(lease=LEASE), subject.work(lease=LEASE)]
    assert_ran_once(server, id, *workers)
    assert fault.dealt == 1


def test_a_lost_lease_stops_the_handler(subject, server):
    id = server.enqueue("wait")
    worker = subject.work(lease=LEASE)
    eventually("it reports", lambda: server.task(id)["progress"] == "waiting")
    server.cancel(id)
    worker.wait_for(f"end {id}")
    worker.wait_for_log(str(id))
    assert_ran_once(server, server.enqueue("echo", 1), worker)
    assert server.history(id) == ["cancelled"]


def test_a_lease_that_cannot_be_renewed_stops_the_handler(subject, server, proxy):
    id = server.enqueue("wait")
    worker = subject.work(lease=LEASE)
    worker.wait_for(f"start {id}")
    proxy.hang_up(ANY)
    worker.wait_for(f"end {id}")


def test_a_silent_server_does_not_keep_a_handler_past_its_lease(subject, server, proxy):
    # Long, so that a busy machine's delays are small beside a heartbeat's full timeout.
    lease = 28
    id = server.enqueue("wait")
    worker = subject.work(lease=lease)
    eventually("it reports", lambda: server.task(id)["progress"] == "waiting")
    renewed = time.monotonic()
    proxy.go_silent(ANY)
    worker.wait_for(f"end {id}")
    assert lease / 2 < time.monotonic() - renewed < lease * 1.2


def test_an_outcome_that_comes_too_late_is_logged(subject, server, proxy):
    id, outage = server.enqueue("echo", 1), proxy.answer_503(OUTCOME)
    worker = subject.work()
    eventually("the outcome is sent", lambda: outage.dealt)
    server.cancel(id)
    logged = len(worker.log)
    outage.end()
    eventually(
        "the loss is logged", lambda: f"task {id}" in worker.log[logged:].lower()
    )
    assert_ran_once(server, server.enqueue("echo", 2), worker)
