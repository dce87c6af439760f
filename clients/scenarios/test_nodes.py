"""One worker, and three servers with a Postgres each."""

import pytest
from proxy import ANY, CLAIM, OUTCOME
from waiting import eventually


def fill(server, count, seconds=0.02):
    task = {"type": "block", "payload": {"seconds": seconds}}
    return server.enqueue_all([task] * count)


def drain(*servers):
    for server in servers:
        eventually("a node is drained", lambda server=server: not server.live_tasks())


def test_the_nodes_share_one_pool_of_slots(servers, proxies, subject):
    ids = [fill(server, 8, seconds=0.1) for server in servers]
    worker = subject.work(proxies, slots=2)
    drain(*servers)
    assert sorted(worker.starts) == sorted(id for each in ids for id in each)
    assert worker.most_at_once <= 2


@pytest.mark.parametrize("slots", [1, 4])
def test_a_backlog_on_one_node_starves_no_other(servers, proxies, subject, slots):
    flooded, *quiet = servers
    fill(flooded, 600, seconds=0.1)
    worker = subject.work(proxies, slots=slots)
    eventually("the flood has begun", lambda: len(worker.starts) > 5)
    for server in quiet:
        fill(server, 5)
    drain(*quiet)
    assert flooded.live_tasks() > 200


def test_idle_nodes_do_not_hold_up_a_busy_one(servers, proxies, subject):
    # A second's poll of each idle node, between tasks, would outlast the test's patience.
    fill(servers[1], 30, seconds=0)
    subject.work(proxies)
    drain(servers[1])


def test_a_slow_node_does_not_set_the_pace_of_another(servers, proxies, subject):
    # A wait for the slow node, between claims of four, would outlast the test's patience.
    slow, quick = servers[:2]
    for server in slow, quick:
        fill(server, 300, seconds=0)
    proxies[0].slow_down(CLAIM)
    subject.work(proxies[:2], slots=8)
    drain(quick)
    eventually("the slow node is served too", lambda: slow.live_tasks() < 300)


@pytest.mark.parametrize("fault", ["hang_up", "answer_503", "answer_404", "go_silent"])
def test_work_goes_on_while_a_node_is_down(servers, proxies, subject, fault):
    outage = getattr(proxies[0], fault)(ANY)
    for server in servers:
        fill(server, 6)
    worker = subject.work(proxies)
    drain(*servers[1:])
    eventually("the node was tried", lambda: proxies[0].bodies(CLAIM))
    assert servers[0].live_tasks() == 6
    outage.end()
    drain(servers[0])
    assert len(worker.starts) == 18
    assert proxies[0].url in worker.log


# With two, the first waits to start until the node has taken the second back.
@pytest.mark.parametrize("suspects", [1, 2])
def test_a_node_that_is_down_holds_up_no_other_nodes_suspect(
    servers, proxies, subject, suspects
):
    servers[0].make_suspects([{"type": "echo"}] * suspects)
    [id] = servers[1].make_suspects([{"type": "echo"}])
    outage, not_yet = proxies[0].answer_503(OUTCOME), proxies[1].answer_503(CLAIM)
    subject.work(proxies[:2], slots=4, lease=3)
    eventually("an outcome is sent", lambda: outage.dealt)
    proxies[0].hang_up(ANY)
    not_yet.end()
    servers[1].wait_for(id, "done")
