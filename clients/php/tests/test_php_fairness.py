"""Tenants take turns, whichever language does their work."""

import os
from collections import Counter

import pytest
from proxy import CLAIM, Proxy
from server import Server, clean_environment
from subjects import SUBJECTS, Subject, Worker
from waiting import eventually


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        server.command("policy", "use", "fair-share")
        yield server


def test_a_flood_of_jobs_holds_up_no_other_tenant(laravel, server):
    ids = laravel.run("""
        foreach ([...array_fill(0, 30, 'flood'), 'quiet', 'quiet', 'quiet'] as $tenant) {
            Probe::dispatch(['fairnessKey' => $tenant]);
        }
    """)
    assert laravel.work("--max-jobs=8").exit_status() == 0
    assert [server.task(id)["state"] for id in ids[-3:]] == ["done"] * 3
    server.cancel_all()


def test_rust_python_and_laravel_drain_one_queue_fairly(laravel, server, proxy):
    def tasks(key, count, weight=1):
        task = {"type": "block", "payload": {"seconds": 0.03}}
        return [task | {"fairness_key": key, "fairness_weight": weight}] * count

    script = 'echo "start $TURNWISE_TASK_ID"; sleep 0.03'
    command = [
        os.environ["TURNWISE_BIN"],
        "work",
        "--concurrency",
        "1",
        "--",
        "sh",
        "-c",
        script,
    ]
    rust = Worker(command, clean_environment(DATABASE_URL=server.database_url))
    with (
        Proxy(server.url) as own,
        Subject(SUBJECTS["python-plain"], server, own) as subject,
    ):
        try:
            server.wait_for(server.enqueue("warm-up"), "done")
            workers = [rust, subject.work(), laravel.work()]
            eventually(
                "all are waiting", lambda: own.bodies(CLAIM) and proxy.bodies(CLAIM)
            )
            backlog = (
                tasks("flood", 120) + tasks("heavy", 90, weight=3) + tasks("light", 30)
            )
            ids = server.enqueue_all(backlog)
            for id in ids:
                server.wait_for(id, "done")
            ran = [
                [
                    int(line.split()[1])
                    for line in worker.lines
                    if line.startswith("start ")
                ]
                for worker in workers
            ]
        finally:
            rust.kill()

    assert sorted(id for each in ran for id in each)[1:] == ids
    assert min(map(len, ran)) > 5

    def start(id):
        [attempt] = server.get(f"/v1/tasks/{id}/attempts")["attempts"]
        return attempt["started_at"]

    keys = {id: task["fairness_key"] for id, task in zip(ids, backlog, strict=True)}
    first = Counter(keys[id] for id in sorted(ids, key=start)[:100])
    for key, due in {"flood": 20, "heavy": 60, "light": 20}.items():
        assert abs(first[key] - due) <= 4, first
