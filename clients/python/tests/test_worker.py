"""What the shared scenarios leave out."""

import asyncio
import contextlib
import functools
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from proxy import CLAIM, OUTAGE, OUTCOME
from server import TOKEN
from turnwise import Cancelled, Client, Error, Refused, Worker
from waiting import PATIENCE, eventually


@pytest.fixture
def new_worker(proxy):
    return lambda **settings: Worker(proxy.url, token=TOKEN, **settings)


@contextlib.contextmanager
def running(worker):
    with ThreadPoolExecutor(1) as thread:
        ended = thread.submit(worker.run)
        try:
            yield
        finally:
            worker.stop()
        ended.result(PATIENCE)


def test_plain_handlers_and_coroutines_fill_the_same_slots(server, new_worker):
    states, gate, started = [], threading.Event(), []
    worker = new_worker(concurrency=4, on_outcome=lambda _, state: states.append(state))

    @worker.handler("plain")
    def plain(task):
        started.append(task.id)
        gate.wait(PATIENCE)

    @worker.handler("coroutine")
    async def coroutine(task):
        await asyncio.to_thread(plain, task)

    ids = server.enqueue_all([{"type": "plain"}, {"type": "coroutine"}] * 4)
    other = server.enqueue("other")
    with running(worker):
        eventually("the slots are full", lambda: len(started) == 4)
        assert [server.task(id)["state"] for id in ids] == ["leased"] * 4 + [
            "ready"
        ] * 4
        gate.set()
        eventually("all have ended", lambda: len(states) == 8)
    assert states == ["done"] * 8
    assert server.history(other) == []


def decorated(handler):
    @functools.wraps(handler)
    def wrapper(task):
        return handler(task)

    return wrapper


def in_a_lambda(handler):
    return lambda task: handler(task)


def in_an_object(handler):
    class Handler:
        async def __call__(self, task):
            return await handler(task)

    return Handler()


@pytest.mark.parametrize("wrap", [decorated, in_a_lambda, in_an_object])
def test_an_awaitable_result_runs_like_any_coroutine(server, new_worker, wrap):
    worker = new_worker(concurrency=1, shutdown_grace=0)
    ends, waits = server.enqueue("a", "ends"), server.enqueue("a", "waits")

    async def main():
        @worker.handler("a")
        @wrap
        async def handle(task):
            if task.payload == "waits":
                worker.stop()
                await asyncio.Future()
            return asyncio.get_running_loop() is loop

        loop = asyncio.get_running_loop()
        await asyncio.wait_for(worker.run_async(), PATIENCE)

    asyncio.run(main())
    assert server.task(ends)["result"] is True
    assert server.history(waits) == ["released"]


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_an_awaitable_that_comes_after_a_cancel_does_not_start(server, new_worker):
    # With no slot free, no long poll is open that could claim the task again.
    worker = new_worker(concurrency=1, shutdown_grace=0)
    id, started = server.enqueue("a"), []

    async def work():
        started.append(True)

    @worker.handler("a")
    def late(task):
        worker.stop()
        with contextlib.suppress(Cancelled):
            task.sleep(PATIENCE)
        return work()

    worker.run()
    assert (server.history(id), started) == (["released"], [])


def test_outcomes_go_in_batches_and_a_refused_one_spoils_none(
    server, proxy, new_worker
):
    worker, handled = new_worker(), []
    worker.handler("a")(lambda task: handled.append(task) or "x" * task.payload)
    sizes = [1] * 12 + [2_000_000] + [1] * 7
    ids = server.enqueue_all([{"type": "a", "payload": size} for size in sizes])
    outage = proxy.answer_503(OUTCOME)
    with running(worker):
        eventually("all have run", lambda: len(handled) == 20)
        outage.end()
        for id, size in zip(ids, sizes, strict=True):
            server.wait_for(id, "done" if size == 1 else "parked")
    assert max(len(body["outcomes"]) for body in proxy.bodies(OUTCOME)) >= 10


def test_unrecorded_outcomes_stop_the_claims_and_are_an_error(
    server, proxy, new_worker, caplog
):
    worker, handled = new_worker(concurrency=1), []
    worker.handler("a")(handled.append)
    ids = server.enqueue_all([{"type": "a"}] * 10)
    outage = proxy.answer_503(OUTCOME)
    with pytest.raises(Error, match=f"3 outcomes .* {OUTAGE}"), running(worker):
        eventually("it has insisted", lambda: outage.dealt > 5 and len(handled) >= 3)
    assert f"the outcome of task {ids[0]} " in caplog.text


def test_an_on_outcome_that_raises_still_hears_of_every_task(server, new_worker):
    heard = []

    def note(task, state):
        heard.append(task.id)
        raise ValueError("the listener is broken")

    worker = new_worker(concurrency=50, on_outcome=note)
    worker.handler("a")(lambda task: None)
    ids = server.enqueue_all([{"type": "a"}] * 200)
    with running(worker):
        eventually("all have ended", lambda: not server.live_tasks())
    assert sorted(heard) == ids


async def cancelled_from_within(task):
    future = asyncio.Future()
    future.cancel()
    await future


def exits(task):
    raise SystemExit(3)


@pytest.mark.parametrize(
    ("handler", "error"),
    [
        (lambda task: {1, 2}, "set is not JSON serializable"),
        (lambda task: float("nan"), "not JSON compliant"),
        (lambda: None, "takes 0 positional arguments"),
        (lambda task: open("/\ud800"), "UnicodeEncodeError"),  # noqa: SIM115
        (exits, "SystemExit: 3"),
        (cancelled_from_within, "CancelledError"),
    ],
)
def test_an_odd_ending_fails_the_task_with_its_cause(
    server, new_worker, handler, error
):
    worker, id = new_worker(), server.enqueue("a", max_attempts=1)
    worker.handler("a")(handler)
    with running(worker):
        assert error in server.wait_for(id, "parked")["last_error"]


def test_a_number_too_long_for_python_arrives_as_text(server, new_worker):
    worker, digits = new_worker(), "9" * 5000
    worker.handler("a")(lambda task: task.payload == digits)
    id = server.sql(
        f"""SELECT turnwise.enqueue('{{"type": "a", "payload": {digits}}}')"""
    )
    with running(worker), Client(server.url, token=TOKEN) as client:
        assert client.task(id, wait=PATIENCE).result is True


def test_progress_that_is_too_large_does_not_cost_the_lease(server, new_worker, caplog):
    worker, id = new_worker(lease=3), server.enqueue("a")

    @worker.handler("a")
    def report(task):
        for step in range(50):
            task.set_progress([step, "x" * 9000])
            task.sleep(0.1)

    with running(worker):
        server.wait_for(id, "done")
    assert server.history(id) == ["completed"]
    assert "cannot store its progress" in caplog.text


def test_one_suspect_runs_at_a_time_and_other_tasks_go_on(server, new_worker):
    worker, gate, started = new_worker(concurrency=3), threading.Event(), []
    suspects = server.make_suspects([{"type": "suspect"}] * 3)
    worker.handler("innocent")(lambda task: None)

    @worker.handler("suspect")
    def suspect(task):
        started.append([server.history(id) for id in suspects if id != task.id])
        gate.wait(PATIENCE)

    with running(worker):
        eventually("one starts", lambda: started)
        server.wait_for(server.enqueue("innocent"), "done")
        assert len(started) == 1
        assert [history[2] for history in started[0]] == ["snoozed", "snoozed"]
        gate.set()
        assert [server.wait_for(id, "done")["attempts"] for id in suspects] == [3, 3, 3]


def test_a_task_that_finds_no_slot_is_given_back(servers, proxies):
    worker = Worker([proxy.url for proxy in proxies], token=TOKEN, concurrency=1)
    gate = threading.Event()
    worker.handler("a")(lambda task: gate.wait(PATIENCE) and task.node)

    def is_polled(proxy):
        return any(float(body["wait"][:-1]) for body in proxy.bodies(CLAIM))

    with running(worker):
        # The second node's poll is kept waiting until the slot is taken.
        outage = proxies[1].answer_503(CLAIM, times=0)
        eventually("it polls", lambda: is_polled(proxies[1]))
        outage.times = math.inf
        eventually("its poll is put off", lambda: outage.dealt)
        first = servers[0].enqueue("a")
        servers[0].wait_for(first, "leased")
        late = servers[1].enqueue("a")
        outage.end()
        eventually("it is back", lambda: servers[1].history(late) == ["released"])
        gate.set()
        done = servers[1].wait_for(late, "done")
    assert (done["attempts"], done["result"]) == (1, proxies[1].url)


def test_a_thread_that_will_not_stop_is_left_and_its_task_released(server, new_worker):
    worker, id = new_worker(shutdown_grace=0), server.enqueue("a")
    started, gate = threading.Event(), threading.Event()
    worker.handler("a")(lambda task: started.set() or gate.wait())
    with running(worker):
        assert started.wait(PATIENCE)
    gate.set()
    assert server.history(id) == ["released"]


def test_a_coroutine_that_blocks_its_loop_keeps_its_lease_past_the_grace(
    server, new_worker
):
    worker, id = new_worker(shutdown_grace=0), server.enqueue("a")

    @worker.handler("a")
    async def block(task):
        worker.stop()
        time.sleep(4)  # noqa: ASYNC251

    worker.run()
    assert server.history(id) == ["completed"]


def test_cancelling_run_async_shuts_down_in_order(server, new_worker):
    worker, id = new_worker(), server.enqueue("a")

    async def main():
        @worker.handler("a")
        async def handle(task):
            working.cancel()
            await asyncio.sleep(0.5)
            return asyncio.get_running_loop() is working.get_loop()

        working = asyncio.create_task(worker.run_async())
        with pytest.raises(asyncio.CancelledError):
            await working

    asyncio.run(main())
    assert server.task(id)["result"] is True


def test_a_refused_setting_is_raised(new_worker):
    worker = new_worker(lease=-1)
    worker.handler("a")(print)
    with pytest.raises(Refused, match="lease"):
        worker.run()


def test_a_mistake_in_the_handlers_is_refused(new_worker):
    worker = new_worker()
    with pytest.raises(ValueError, match="no handler"):
        worker.run()
    with pytest.raises(TypeError, match="name the task's type"):
        worker.handler(print)
    worker.handler("a")(print)
    with pytest.raises(ValueError, match="already has a handler"):
        worker.handler("a")(print)
