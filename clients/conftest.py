"""Fixtures for the scenarios, and for the Python package's own tests."""

import contextlib

import pytest
from proxy import Proxy
from server import Server
from subjects import SUBJECTS, Subject


@pytest.fixture(scope="session")
def started_server():
    with Server() as server:
        yield server


@pytest.fixture
def server(started_server):
    yield started_server
    started_server.cancel_all()


@pytest.fixture
def proxy(server):
    with Proxy(server.url) as proxy:
        yield proxy


@pytest.fixture(scope="session")
def other_servers():
    with Server() as second, Server() as third:
        yield [second, third]


@pytest.fixture
def servers(server, other_servers):
    yield [server, *other_servers]
    for other in other_servers:
        other.cancel_all()


@pytest.fixture
def proxies(servers):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Proxy(server.url)) for server in servers]


@pytest.fixture(params=SUBJECTS)
def subject(request, server, proxy):
    with Subject(SUBJECTS[request.param], server, proxy) as subject:
        yield subject
