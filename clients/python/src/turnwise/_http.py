"""One server's address and token, and what its replies mean."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx

from ._errors import Refused, Unavailable
from ._wire import decode

_TRY_AGAIN = {httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_MANY_REQUESTS}


class Request(NamedTuple):
    method: str
    path: str
    body: str | None
    timeout: float


def default_url() -> str:
    return os.environ.get("TURNWISE_URL") or "http://127.0.0.1:7420"


def queue_path(queue: str) -> str:
    # A bare `..` would be taken for a step up the path.
    return "/v1/queues/" + quote(queue, safe="").replace(".", "%2E")


class Server:
    """Sends requests through a plain or an asyncio httpx client, with the same errors."""

    def __init__(self, url: str, token: str | None) -> None:
        self.url = _checked_url(url)
        self._headers = {"Content-Type": "application/json"}
        if token is None:
            token = os.environ.get("TURNWISE_WORKER_TOKEN", "")
        if token := token.strip():
            if not (token.isascii() and token.isprintable()):
                raise ValueError("the token must be printable ASCII")
            self._headers["Authorization"] = f"Bearer {token}"

    def send(self, http: httpx.Client, request: Request) -> Any:
        with self._reaching():
            return self._read(http.send(self._build(request)))

    async def send_async(self, http: httpx.AsyncClient, request: Request) -> Any:
        with self._reaching():
            return self._read(await http.send(self._build(request)))

    def _build(self, request: Request) -> httpx.Request:
        return httpx.Request(
            request.method,
            self.url + request.path,
            content=request.body,
            headers=self._headers,
            extensions={"timeout": httpx.Timeout(request.timeout).as_dict()},
        )

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            raise Unavailable(f"no answer from {self.url}: {error!r}") from error

    def _read(self, response: httpx.Response) -> Any:
        try:
            body = decode(response.content)
        except ValueError:
            body = None
        if response.is_success and isinstance(body, dict):
            return body
        problem = body if isinstance(body, dict) else {}
        detail = problem.get("detail") or repr(response.text[:200])
        message = f"{self.url} answered {response.status_code}: {detail}"
        if response.is_success:
            raise Unavailable(f"{message}, which is not a JSON object")
        if response.is_server_error or response.status_code in _TRY_AGAIN:
            raise Unavailable(message)
        # Some proxies answer 404 while they have no server to pass a request to.
        is_ours = {"code", "detail"} <= problem.keys()
        if response.status_code == httpx.codes.NOT_FOUND and not is_ours:
            raise Unavailable(
                f"{message}, which is not from Turnwise: "
                "the URL is wrong, or the server behind a proxy is down"
            )
        refusal = Refused(message)
        refusal.status, refusal.code = response.status_code, problem.get("code")
        refusal.field, refusal.index = problem.get("field"), problem.get("index")
        raise refusal


def _checked_url(text: str) -> str:
    text = text.strip().rstrip("/")
    if "@" in text:
        raise ValueError("the server's URL must hold no password; give a token")
    wrong = f"the server's URL must be one like http://127.0.0.1:7420, got {text!r}"
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise ValueError(wrong) from error
    if url.scheme not in ("http", "https") or not url.host or "," in text:
        raise ValueError(wrong)
    return text
