"""The queue driver, under Laravel's own `queue:work`."""

import os
import signal
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from proxy import CLAIM, OUTCOME
from waiting import eventually


def events(worker):
    return [
        line for line in worker.lines if line.startswith(("start", "end", "failed"))
    ]


def failed_jobs(server):
    return server.sql(
        "SELECT coalesce(array_agg(exception), '{}') FROM turnwise.failed_jobs"
    )


def delay_of(task):
    start, end = (
        datetime.fromisoformat(task[at]) for at in ("enqueued_at", "available_at")
    )
    return end - start


@pytest.mark.parametrize("connection", ["turnwise", "http"])
def test_a_dispatched_job_runs(laravel, server, connection):
    [id] = laravel.run(f"Probe::dispatch()->onConnection('{connection}')")
    assert "\0" in server.task(id)["payload"]["data"]["command"]
    worker = laravel.work("--stop-when-empty")
    assert (worker.exit_status(), worker.log) == (0, "")
    assert events(worker) == [f"start {id} attempt 1", f"end {id}"]
    assert server.history(id) == ["completed"]


def test_a_job_commits_or_rolls_back_with_its_transaction(laravel, server):
    *_, kept, late = laravel.run("""
        DB::beginTransaction();
        Probe::dispatch();
        Probe::dispatch()->onConnection('http')->afterCommit();
        DB::rollBack();
        DB::transaction(function () {
            Probe::dispatch();
            Probe::dispatch()->onConnection('http')->afterCommit();
            throw_if(Queue::size() > 0, 'a job can be seen before the commit');
        });
        throw_if(Queue::size() !== 2, 'the size is wrong')
    """)
    assert [server.task(id)["state"] for id in (kept, late)] == ["ready", "ready"]
    assert server.live_tasks() == 2


def test_a_delay_is_seconds_a_time_or_an_interval(laravel, server):
    *later, past = laravel.run("""
        foreach ([600, now()->addMinutes(10), new DateInterval('PT10M'), now()->subDay()] as $delay) {
            Probe::dispatch()->delay($delay);
        }
    """)
    for id in later:
        assert timedelta(minutes=9) < delay_of(server.task(id)) < timedelta(minutes=11)
    worker = laravel.work("--stop-when-empty")
    assert worker.exit_status() == 0
    assert events(worker) == [f"start {past} attempt 1", f"end {past}"]


@pytest.mark.parametrize("connection", ["turnwise", "http"])
def test_a_jobs_fields_may_be_times_and_its_dispatch_has_the_last_word(
    laravel, server, connection
):
    timed, delayed, *overruled = laravel.run(f"""
        $dispatch = fn ($fields) => Probe::dispatch(['fields' => $fields])->onConnection('{connection}');
        $start = new DateTimeImmutable('2099-01-31T10:00:00.25+01:00');
        $dispatch(['availableAt' => $start, 'deadline' => Carbon\\Carbon::parse('2099-02-01T00:00:00Z')]);
        $dispatch(['delay' => 600]);
        $dispatch(['delay' => 5])->delay(600);
        $dispatch(['availableAt' => $start])->delay(600)
    """)
    task = server.task(timed)
    assert task["available_at"] == "2099-01-31T09:00:00.250Z"
    assert task["deadline"] == "2099-02-01T00:00:00Z"
    for id in delayed, *overruled:
        assert timedelta(minutes=9) < delay_of(server.task(id)) < timedelta(minutes=11)


def test_queues_are_worked_in_the_order_given(laravel):
    _, urgent = laravel.run(
        "Probe::dispatch(); Probe::dispatch()->onQueue('very urgent')"
    )
    worker = laravel.work("--queue=very urgent,default", "--once")
    assert worker.exit_status() == 0
    assert events(worker) == [f"start {urgent} attempt 1", f"end {urgent}"]


def test_a_worker_blocks_only_when_all_its_queues_are_empty(laravel, server, proxy):
    laravel.run("Probe::dispatch(); Probe::dispatch()")
    laravel.work("--queue=high,default")
    eventually("it has blocked", lambda: len(proxy.bodies(CLAIM)) >= 8)
    waits = [claim["wait"] for claim in proxy.bodies(CLAIM)[:8]]
    # A round for each job, and one that finds none.
    assert (waits, server.live_tasks()) == (["0ms"] * 6 + ["1000ms"] * 2, 0)


def test_the_tenant_comes_from_the_job_or_else_the_resolver(laravel, server):
    ids = laravel.run("""
        Probe::dispatch();
        TurnwiseQueue::fairnessKeyUsing(fn () => 42);
        Probe::dispatch();
        dispatch(static fn () => null);
        Probe::dispatch(['fairnessKey' => 'acme', 'fields' => ['flow' => 'ann', 'priority' => 3]])
    """)
    tasks = [server.task(id) for id in ids]
    assert [task["fairness_key"] for task in tasks] == [None, "42", "42", "acme"]
    assert (tasks[-1]["flow"], tasks[-1]["priority"]) == ("ann", 3)


def test_a_chain_keeps_its_tenant(laravel, server):
    laravel.run(
        "Bus::chain([new Probe(['fairnessKey' => 'acme']), new Probe()])->dispatch()"
    )
    worker = laravel.work("--stop-when-empty")
    assert worker.exit_status() == 0
    ids = [
        line.removeprefix("end ") for line in worker.lines if line.startswith("end ")
    ]
    assert [server.task(id)["fairness_key"] for id in ids] == ["acme", "acme"]


def test_exceptions_and_releases_spend_tries(laravel, server):
    id = laravel.dispatch(tries=3, attempts=["throw", "release", "throw"])
    worker = laravel.work("--stop-when-empty")
    assert worker.exit_status() == 0
    starts = [f"start {id} attempt {attempt}" for attempt in (1, 2, 3)]
    assert events(worker) == [*starts, "failed: the printer is on fire"]
    assert "the printer is on fire" in server.wait_for(id, "parked")["last_error"]
    assert len(failed_jobs(server)) == 1


def test_a_job_released_too_often_fails_and_a_redrive_starts_again(laravel, server):
    id = laravel.dispatch(attempts=["release"] * 9)
    worker = laravel.work("--tries=2", "--stop-when-empty")
    assert worker.exit_status() == 0
    assert len(events(worker)) == 3
    assert "attempted too many times" in failed_jobs(server)[0]
    server.command("task", "redrive", str(id))
    laravel.work("--once").wait_for(f"start {id} attempt 1")


@pytest.mark.parametrize(
    "plan",
    [
        {"attempts": ["release"], "release_for": 600},
        {"attempts": ["throw"], "backoff": [600, 1]},
    ],
    ids=["release", "backoff"],
)
def test_a_retry_waits(laravel, server, plan):
    id = laravel.dispatch(tries=2, **plan)
    assert laravel.work("--stop-when-empty").exit_status() == 0
    assert server.history(id) == ["snoozed"]
    assert timedelta(minutes=10) <= delay_of(server.task(id)) < timedelta(minutes=12)


def test_a_failed_job_is_retried_with_its_tenant(laravel, server):
    id = laravel.dispatch(tries=5, attempts=["fail"], fairnessKey="acme")
    worker = laravel.work("--stop-when-empty")
    assert worker.exit_status() == 0
    assert events(worker) == [f"start {id} attempt 1", "failed: no such customer"]
    laravel.artisan("queue:retry", "all")
    [task] = server.post("/v1/queues/default/claims", {})["tasks"]
    assert (task["fairness_key"], task["attempts"], failed_jobs(server)) == (
        "acme",
        1,
        [],
    )


@pytest.mark.parametrize("connection", ["turnwise", "http"])
def test_a_retry_is_added_although_its_unique_key_is_taken(laravel, server, connection):
    [id] = laravel.run(f"""
        $fields = ['uniqueKey' => uniqid(), 'uniqueFor' => 3600, 'onDuplicate' => 'replace'];
        Probe::dispatch(['attempts' => ['fail'], 'fields' => $fields])->onConnection('{connection}')
    """)
    assert laravel.work(connection, "--once").exit_status() == 0
    assert server.task(id)["state"] == "parked"
    laravel.artisan("queue:retry", "all")
    [task] = server.post("/v1/queues/default/claims", {})["tasks"]
    assert task["payload"]["uuid"] == server.task(id)["payload"]["uuid"]


def test_a_retry_drops_its_delay_and_a_deadline_that_has_passed(laravel, server):
    laravel.run("""
        foreach (['2001-01-01T00:00:00Z', '2099-01-01T00:00:00Z'] as $deadline) {
            $payload = ['uuid' => uniqid(), 'turnwise' => ['delay' => 600, 'deadline' => $deadline]];
            app('queue.failer')->log('turnwise', 'default', json_encode($payload), new Exception());
        }
    """)
    laravel.artisan("queue:retry", "all")
    tasks = server.post("/v1/queues/default/claims", {"max": 2})["tasks"]
    assert {task["deadline"] for task in tasks} == {None, "2099-01-01T00:00:00Z"}


def test_a_timeout_kills_the_worker_and_spends_a_try(laravel, server):
    id = laravel.dispatch(tries=2, timeout=1, attempts=["hang", "hang"])
    # A lease that outlasts the test shows that the job did not wait for it to expire.
    assert laravel.work(LEASE_SECONDS="600").exit_status() == -signal.SIGKILL
    assert "timed out" in server.wait_for(id, "ready")["last_error"]
    worker = laravel.work()
    assert worker.exit_status() == -signal.SIGKILL
    assert events(worker)[0] == f"start {id} attempt 2"
    assert server.task(id)["state"] == "parked"
    assert "run too long" in failed_jobs(server)[0]


def test_a_job_that_blocks_past_its_lease_runs_once(laravel, server):
    id = laravel.dispatch(tries=5, seconds=8)
    workers = [laravel.work(LEASE_SECONDS="3") for _ in range(2)]
    server.wait_for(id, "done")
    assert server.history(id) == ["completed"]
    assert events(workers[0]) + events(workers[1]) == [
        f"start {id} attempt 1",
        f"end {id}",
    ]


def test_a_cancelled_job_stops_and_has_not_failed(laravel, server):
    id, after = laravel.dispatch(attempts=["hang"]), laravel.dispatch()
    worker = laravel.work(LEASE_SECONDS="3")
    worker.wait_for(f"start {id} attempt 1")
    server.cancel(id)
    server.wait_for(after, "done")
    assert f"task {id} was stopped, because its lease is lost" in worker.log
    assert (len(events(worker)), failed_jobs(server)) == (3, [])


def test_sigterm_lets_the_job_end(laravel, server):
    id, after = laravel.dispatch(seconds=4), laravel.dispatch()
    worker = laravel.work(LEASE_SECONDS="3")
    worker.wait_for(f"start {id} attempt 1")
    os.killpg(worker.process.pid, signal.SIGTERM)
    assert worker.exit_status() == 0
    assert (server.history(id), server.history(after)) == (["completed"], [])


def test_lost_replies_and_an_outage_spend_no_try(laravel, server, proxy):
    id = laravel.dispatch(tries=1)
    faults = [
        proxy.lose_reply(CLAIM),
        proxy.answer_503(OUTCOME, 3),
        proxy.lose_reply(OUTCOME),
    ]
    worker = laravel.work("--once")
    assert worker.exit_status() == 0
    assert [fault.dealt for fault in faults] == [1, 3, 1]
    assert server.history(id) == ["completed"]
    assert "cannot record outcomes" in worker.log


def test_a_worker_outlasts_an_outage(laravel, server, proxy):
    id, outage = laravel.dispatch(), proxy.answer_503(CLAIM)
    worker = laravel.work()
    worker.wait_for_log("database_unavailable")
    outage.end()
    server.wait_for(id, "done")


def test_a_task_that_is_no_job_is_parked_with_the_cause(laravel, server):
    ids = [server.enqueue("laravel", "text"), server.enqueue("block", "not a plan")]
    other, after = server.enqueue("echo"), laravel.dispatch()
    laravel.work()
    eventually("the next job is done", lambda: server.task(after)["state"] == "done")
    first, second = (server.wait_for(id, "parked")["last_error"] for id in ids)
    assert "not one that Laravel wrote" in first
    assert "must be of type array" in second
    assert server.history(other) == []


def test_a_closure_is_a_job_too(laravel):
    laravel.run('dispatch(static function () { echo "end closure\\n"; })')
    worker = laravel.work("--once")
    assert (worker.exit_status(), events(worker)) == (0, ["end closure"])


def test_an_outcome_is_recorded_even_if_the_heartbeats_process_has_died(
    laravel, server
):
    id = laravel.dispatch(seconds=3)
    worker = laravel.work("--once")
    worker.wait_for(f"start {id} attempt 1")
    pid = worker.process.pid
    os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()), signal.SIGKILL)
    assert worker.exit_status() == 0
    assert server.history(id) == ["completed"]
