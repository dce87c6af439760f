"""Enqueueing over HTTP, and in each library's transaction."""

import asyncio
import contextlib
import inspect
import uuid
from datetime import UTC, datetime, timedelta

import django.conf
import django.db.transaction
import psycopg
import pytest
import sqlalchemy
import sqlalchemy.ext.asyncio
import sqlalchemy.orm
import turnwise.sqlalchemy
from proxy import ANY, OUTAGE
from server import TOKEN
from turnwise import (
    AsyncClient,
    AsyncTransaction,
    Client,
    NewTask,
    Refused,
    Transaction,
    Unavailable,
)
from waiting import eventually

PAYLOAD = {"text": "a\0b é %s :x '", "large": 10**30 + 1}


async def called(method, *arguments, **fields):
    """Lets one test serve a plain class and its asyncio twin."""
    value = method(*arguments, **fields)
    return await value if inspect.isawaitable(value) else value


@contextlib.asynccontextmanager
async def plain_psycopg(url):
    with psycopg.connect(url, row_factory=psycopg.rows.dict_row) as connection:
        yield Transaction(connection)


@contextlib.asynccontextmanager
async def async_psycopg(url):
    async with await psycopg.AsyncConnection.connect(url) as connection:
        yield AsyncTransaction(connection)


@contextlib.asynccontextmanager
async def plain_sqlalchemy(url):
    engine = sqlalchemy.create_engine(url.replace("postgres:", "postgresql+psycopg:"))
    with sqlalchemy.orm.Session(engine) as session, session.begin():
        yield turnwise.sqlalchemy.Transaction(session)


@contextlib.asynccontextmanager
async def async_sqlalchemy(url):
    engine = sqlalchemy.ext.asyncio.create_async_engine(
        url.replace("postgres:", "postgresql+asyncpg:"), poolclass=sqlalchemy.NullPool
    )
    async with sqlalchemy.ext.asyncio.AsyncSession(engine) as session, session.begin():
        yield turnwise.sqlalchemy.AsyncTransaction(session)


@contextlib.asynccontextmanager
async def plain_django(url):
    if not django.conf.settings.configured:
        options = psycopg.conninfo.conninfo_to_dict(url)
        database = {"ENGINE": "django.db.backends.postgresql", "OPTIONS": options}
        database["NAME"] = options.pop("dbname")
        django.conf.settings.configure(DATABASES={"default": database})
        django.setup()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        with contextlib.closing(django.db.connection), django.db.transaction.atomic():
            yield Transaction(django.db.connection)


LIBRARIES = [
    plain_psycopg,
    async_psycopg,
    plain_sqlalchemy,
    async_sqlalchemy,
    plain_django,
]


@pytest.mark.parametrize("begin", LIBRARIES)
def test_tasks_commit_and_roll_back_with_the_transaction(server, begin):
    async def enqueue(error=None):
        async with begin(server.database_url) as tasks:
            await called(tasks.close_batch, await called(tasks.open_batch))
            batch = await called(tasks.open_batch, NewTask("then"))
            first = await called(tasks.enqueue, "a", PAYLOAD, batch=batch)
            rest = await called(tasks.enqueue_all, [NewTask("b"), NewTask("c")])
            await called(tasks.close_batch, batch)
            assert server.live_tasks() == 0
            if error:
                raise error
            return batch, [first, *rest]

    with pytest.raises(LookupError):
        asyncio.run(enqueue(LookupError))
    assert server.live_tasks() == 0

    batch, ids = asyncio.run(enqueue())
    assert [server.task(id)["type"] for id in ids] == ["a", "b", "c"]
    assert server.task(ids[0])["payload"] == PAYLOAD
    assert server.get(f"/v1/batches/{batch}")["state"] == "closed"
    finish_batch(server, batch)


def finish_batch(server, batch):
    """Or its `then` would turn up in a later test."""
    server.cancel_all()
    then = eventually("it ends", lambda: server.get(f"/v1/batches/{batch}")["then_id"])
    assert server.task(then)["type"] == "then"


@pytest.mark.parametrize("kind", [Client, AsyncClient])
def test_a_client_enqueues_and_follows_tasks(server, kind):
    async def use(client):
        batch = await called(client.open_batch, NewTask("then"))
        id = await called(client.enqueue, "a", PAYLOAD, unique_key="k", batch=batch)
        await called(client.close_batch, batch)
        twins = [NewTask("b"), NewTask("a", unique_key="k")]
        enqueued = await called(client.enqueue_all, twins)
        assert (enqueued.ids[1], enqueued.duplicates) == (id, [1])
        assert (await called(client.enqueue_all, [])).ids == []
        task = await called(client.task, id, wait=0.05)
        assert (task.state, task.payload, task.batch) == ("ready", PAYLOAD, batch)
        await called(client.close if kind is Client else client.aclose)
        return batch

    finish_batch(server, asyncio.run(use(kind(server.url, token=TOKEN))))


@pytest.fixture
def client(proxy):
    with Client(proxy.url, token=TOKEN) as client:
        yield client


def test_fields_take_pythons_own_types(server, client):
    team, start = uuid.uuid4(), datetime(2099, 1, 2, tzinfo=UTC)
    id = client.enqueue(
        "a",
        fairness_key=team,
        flow=7,
        available_at=start,
        timeout=timedelta(minutes=2),
        unique_key="typed",
        unique_for=0.5,
        requires=("gpu",),
        priority=None,
    )
    task = server.task(id)
    assert (task["fairness_key"], task["flow"]) == (str(team), "7")
    assert (task["timeout"], task["requires"], task["priority"]) == ("2m", ["gpu"], 5)
    assert datetime.fromisoformat(task["available_at"]) == start


@pytest.mark.parametrize("queue", ["a/b ?#%é", ".."])
def test_a_queues_name_stays_text(server, client, queue):
    id = client.enqueue("a", queue=queue)
    assert client.task(id).queue == queue
    server.cancel(id)


def test_errors_name_the_cause(proxy, client):
    with pytest.raises(Refused, match="from 0 to 9") as caught:
        client.enqueue_all([NewTask("a"), NewTask("a", priority=10)])
    refusal = caught.value
    assert (refusal.status, refusal.code) == (400, "invalid")
    assert (refusal.field, refusal.index) == ("priority", 1)
    with pytest.raises(Refused, match="fairnes_key"):
        client.enqueue("a", fairnes_key="acme")
    with pytest.raises(ValueError, match="share a queue"):
        client.enqueue_all([NewTask("a"), NewTask("a", queue="other")])
    with pytest.raises(TypeError, match="seconds or a timedelta"):
        client.enqueue("a", delay="soon")
    with pytest.raises(Refused, match="404"):
        client.task(2**62)
    proxy.answer_404(ANY, times=1)
    with pytest.raises(Unavailable, match="the URL is wrong"):
        client.enqueue("a")
    proxy.answer_503(ANY)
    with pytest.raises(Unavailable, match=OUTAGE):
        client.enqueue("a")


@pytest.mark.parametrize(
    "make",
    [
        lambda: Client("localhost:1"),
        lambda: Client("http://me:secret@127.0.0.1:1"),
        lambda: Client("http://127.0.0.1:1", token="secret\r\nX: 1"),
        lambda: Transaction(None, schema='x"; DROP TABLE y; --'),
    ],
)
def test_a_bad_setting_is_refused_without_showing_a_secret(make):
    with pytest.raises(ValueError, match="must") as caught:
        make()
    assert "secret" not in str(caught.value)
