"""Client and SqlClient."""

import pytest
from proxy import ANY, ENQUEUE

both_ways = pytest.mark.parametrize(
    "producer", ["$client", "(new SqlClient($pdo))"], ids=["http", "sql"]
)


@both_ways
def test_a_serialised_object_comes_back_whole(php, producer):
    assert php(f"""
        final class Invoice {{
            public function __construct(private int $id, protected string $to) {{}}
        }}
        $invoice = new Invoice(7, 'Zoë');
        $id = {producer}->enqueue(new NewTask('send', serialize($invoice)));
        $payload = $client->task($id)->payload;
        return str_contains($payload, "\\0") && unserialize($payload) == $invoice;
    """)


@both_ways
def test_every_field_reaches_the_task(php, server, producer):
    batch = server.post("/v1/batches", {})["id"]
    parent, by_time, by_span, twin = php(f"""
        $parent = {producer}->enqueue(new NewTask('parent', metadata: []));
        $byTime = new NewTask(
            'export', [1.0], fairnessKey: 42, fairnessWeight: 3, priority: 0, flow: 'Ann',
            ordered: true, requires: ['gpu'], maxAttempts: 2, timeout: 1.5, parent: $parent,
            availableAt: new DateTime('2099-01-31 10:00:00.25+01:00'), batch: {batch},
            deadline: new DateTimeImmutable('2099-02-01Z'), metadata: ['by' => 'ann'],
        );
        $key = uniqid();
        $bySpan = new NewTask('index', 1, delay: 60, expiresIn: 90, uniqueKey: $key, uniqueFor: 1);
        $twin = new NewTask('index', 2, delay: 60, uniqueKey: $key, onDuplicate: 'replace');
        $ids = {producer}->enqueueAll(['a' => $byTime, 'b' => $bySpan]);
        return [$parent, ...$ids, {producer}->enqueue($twin), ...{producer}->enqueueAll([])];
    """)
    expected = {
        "fairness_key": "42",
        "fairness_weight": 3,
        "priority": 0,
        "flow": "Ann",
        "ordered": True,
        "requires": ["gpu"],
        "max_attempts": 2,
        "timeout": "1s 500ms",
        "parent": parent,
        "available_at": "2099-01-31T09:00:00.250Z",
        "deadline": "2099-02-01T00:00:00Z",
        "batch": batch,
        "metadata": {"by": "ann"},
    }
    task = server.task(by_time)
    assert {field: task[field] for field in expected} == expected
    assert repr(task["payload"]) == "[1.0]"
    assert (twin, server.task(by_span)["payload"]) == (by_span, 2)


def test_a_refusal_has_the_problem(php):
    status, problem = php("""
        try {
            $client->enqueueAll([new NewTask('a'), new NewTask('b', priority: 10)]);
        } catch (Refused $refused) {
            return [$refused->getCode(), $refused->problem];
        }
    """)
    assert (status, problem["field"], problem["index"]) == (400, "priority", 1)


def test_only_the_servers_own_404_is_a_refusal(php, proxy):
    ask = """
        try {
            $client->task(2 ** 62);
        } catch (Refused | Unavailable $error) {
            return [$error::class, $error->getCode()];
        }
    """
    proxy.answer_404(ANY, times=1)
    assert php(ask) == ["Turnwise\\Unavailable", 404]
    assert php(ask) == ["Turnwise\\Refused", 404]


def test_a_silent_connection_still_throws_and_stays_silent(php):
    assert php("""
        $pdo->setAttribute(PDO::ATTR_ERRMODE, PDO::ERRMODE_SILENT);
        try {
            (new SqlClient($pdo))->enqueue(new NewTask('a', priority: 10));
        } catch (PDOException $error) {
            return [$error->getCode(), $pdo->getAttribute(PDO::ATTR_ERRMODE) === PDO::ERRMODE_SILENT];
        }
    """) == ["22023", True]


def test_a_schema_is_only_a_name(php):
    assert 'schema "a"."b?" does not exist' in php("""
        try {
            (new SqlClient($pdo, 'a"."b?'))->enqueue(new NewTask('a'));
        } catch (PDOException $error) {
            return $error->getMessage();
        }
    """)


@both_ways
def test_a_payload_that_is_not_text_is_refused(php, server, producer):
    assert "UTF-8" in php(f"""
        try {{
            {producer}->enqueue(new NewTask('a', "\\xff"));
        }} catch (InvalidArgumentException $error) {{
            return $error->getMessage();
        }}
    """)
    assert server.live_tasks() == 0


def test_curl_does_not_repeat_an_enqueue_that_follows_another_request(
    php, server, proxy
):
    first, fault = server.enqueue("a"), proxy.lose_reply(ENQUEUE)
    assert php(f"""
        $client->task({first});
        try {{
            $client->enqueue(new NewTask('b'));
        }} catch (Unavailable) {{
            return true;
        }}
    """)
    assert (fault.dealt, server.live_tasks()) == (1, 2)


def test_a_producer_waits_for_a_result(php, subject):
    subject.work()
    assert php("""
        $client->enqueue(new NewTask('block', ['seconds' => 1]));
        $task = $client->task($client->enqueue(new NewTask('echo', 'pong')), wait: 30);
        return [$task->state, $task->result];
    """) == ["done", "pong"]
