"""What a handler receives, and what it can give back."""

from datetime import datetime, timedelta

import pytest
from proxy import ENQUEUE

TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
WAYS_IN = ["enqueue", "commit"]


@pytest.mark.parametrize("way", WAYS_IN)
def test_a_payload_keeps_large_integers_and_a_nul(subject, server, way):
    payload = {"ids": [2**53 + 1, 2**63 - 1, -(2**63)], "text": "a\0b é 😀 %s :x ? '\\"}
    task = {"type": "echo", "payload": payload, "fairness_key": "acme", "priority": 2}
    id = subject.enqueue(way, task)
    subject.work()
    done = server.wait_for(id, "done")
    assert {field: done[field] for field in task} == task
    assert done["result"] == payload


def test_ids_and_integers_past_a_float_keep_every_digit(subject, server):
    server.sql(
        "SELECT setval('turnwise.task_ids', greatest(last_value + 1, 9007199254740992))"
        " FROM turnwise.task_ids"
    )
    # One of two neighbours is odd, and so has no float.
    ids = [subject.enqueue("enqueue", {"type": "echo", "payload": 1})]
    ids.append(server.enqueue("echo", 10**30 + 1))
    worker = subject.work()
    results = [server.wait_for(id, "done")["result"] for id in ids]
    assert [str(result) for result in results] == ["1", str(10**30 + 1)]
    assert worker.starts == ids
    assert min(ids) > 2**53


def test_a_rollback_leaves_no_task(subject, server):
    subject.enqueue("rollback", {"type": "echo", "payload": 1})
    assert server.live_tasks() == 0


@pytest.mark.parametrize("way", WAYS_IN)
def test_a_refused_task_names_its_field(subject, server, way):
    ended = subject.run(way, {"type": "echo", "payload": 1, "priority": 10})
    assert ended.returncode != 0
    assert "priority: must be a whole number from 0 to 9" in ended.stderr
    assert server.live_tasks() == 0


def test_an_enqueue_whose_reply_is_lost_adds_one_task(subject, server, proxy):
    proxy.lose_reply(ENQUEUE)
    ended = subject.run("enqueue", {"type": "echo", "payload": 1})
    assert ended.returncode != 0
    assert proxy.url in ended.stderr
    assert server.live_tasks() == 1


def test_an_error_fails_its_task_even_with_a_nul(subject, server):
    id = server.enqueue("raise", {"message": "no\0 such mailbox"}, max_attempts=1)
    subject.work()
    parked = server.wait_for(id, "parked")
    assert "such mailbox" in parked["last_error"]
    assert parked["error_kind"]


def test_a_failure_chooses_its_retry(subject, server):
    failure = {"message": "slow down", "kind": "throttled", "retry_after": None}
    later = server.enqueue("fail", failure | {"retry_after": 900, "permanent": False})
    never = server.enqueue("fail", failure | {"permanent": True})
    subject.work()
    task = server.wait_for(later, "retry_wait")
    assert (task["last_error"], task["error_kind"]) == ("slow down", "throttled")
    start, end = (
        datetime.fromisoformat(task[at]) for at in ("enqueued_at", "retry_at")
    )
    assert timedelta(seconds=900) <= end - start < timedelta(seconds=1200)
    assert server.wait_for(never, "parked")["attempts"] == 1


def test_a_snoozed_task_resumes_from_its_progress(subject, server, proxy):
    id = server.enqueue("resume", metadata={"traceparent": TRACEPARENT})
    subject.work()
    done = server.wait_for(id, "done")
    assert done["result"] == {"progress": {"step": 1}, "traceparent": TRACEPARENT}
    assert server.history(id) == ["snoozed", "completed"]
    assert done["attempts"] == 1
    assert any(b'"cost":7' in body.replace(b" ", b"") for _, body in proxy.requests)


def test_a_refused_result_fails_its_own_task_alone(subject, server):
    echo = {"type": "echo", "payload": 1}
    large = {"type": "large", "payload": {"bytes": 2_000_000}, "max_attempts": 1}
    before, refused, after = server.enqueue_all([echo, large, echo])
    worker = subject.work(slots=3)
    assert "result" in server.wait_for(refused, "parked")["last_error"]
    for id in before, after:
        assert server.wait_for(id, "done")["attempts"] == 1
    worker.wait_for_log(str(refused))


def test_a_refused_token_ends_the_worker_with_the_cause(subject):
    worker = subject.work(token="wrong")
    assert worker.exit_status() != 0
    assert "token" in worker.log
