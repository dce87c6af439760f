"""A proxy on loopback, between a client and a server, that deals faults."""

import contextlib
import http.client
import json
import math
import re
import socket
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

CLAIM = "/claims$"
ENQUEUE = "/tasks$"
HEARTBEAT = "/heartbeat$"
OUTCOME = "/(outcomes|complete|fail|release)$"
ANY = ""

SLOW_ANSWER = 0.8
"""Seconds. Just short of the one after which a worker takes a node for silent."""

OUTAGE = "the database is away for a scenario"


@dataclass
class Fault:
    kind: str
    path: str
    times: float
    dealt: int = 0

    def end(self):
        self.times = 0


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.upstream = urlsplit(upstream).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.sockets = [], []
        self.closed = threading.Event()
        self._faults, self._lock = [], threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()
        # A long poll that was left open would take the next test's task.
        for each in self.sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def lose_reply(self, path):
        """The server does the work, and the client's connection breaks. Empty claims pass."""
        return self._add("lose", path, 1)

    def answer_503(self, path, times=math.inf):
        return self._add("503", path, times)

    def answer_404(self, path, times=math.inf):
        """In plain text, as a proxy does that has no server behind it."""
        return self._add("404", path, times)

    def hang_up(self, path):
        return self._add("hang up", path, math.inf)

    def go_silent(self, path):
        return self._add("silence", path, math.inf)

    def slow_down(self, path):
        return self._add("slow", path, math.inf)

    def bodies(self, path):
        return [json.loads(body) for to, body in self.requests if re.search(path, to)]

    def deals(self, kind, path):
        with self._lock:
            for fault in self._faults:
                is_due = fault.kind == kind and fault.dealt < fault.times
                if is_due and re.search(fault.path, path):
                    fault.dealt += 1
                    return True
        return False

    def _add(self, *fault):
        self._faults.append(Fault(*fault))
        return self._faults[-1]


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.sockets.append(self.connection)
        with contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def do_POST(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.requests.append((self.path, body))
        self.close_connection = True
        # A claim that went on after the proxy had closed would take the next test's task.
        if proxy.deals("slow", self.path) and proxy.closed.wait(SLOW_ANSWER):
            return
        if proxy.deals("silence", self.path):
            proxy.closed.wait()
        elif proxy.deals("503", self.path):
            problem = {"status": 503, "code": "database_unavailable", "detail": OUTAGE}
            self._answer(503, json.dumps(problem).encode())
        elif proxy.deals("404", self.path):
            self._answer(404, b"404 page not found", "text/plain")
        elif not proxy.deals("hang up", self.path):
            status, reply = self._forward(body)
            if reply == b'{"tasks":[]}' or not proxy.deals("lose", self.path):
                self._answer(status, reply)

    do_GET = do_POST

    def _forward(self, body):
        upstream = http.client.HTTPConnection(self.server.upstream)
        with contextlib.closing(upstream):
            upstream.connect()
            self.server.sockets.append(upstream.sock)
            upstream.request(self.command, self.path, body, dict(self.headers))
            reply = upstream.getresponse()
            return reply.status, reply.read()

    def _answer(self, status, body, kind=None):
        usual = "application/json" if status < 400 else "application/problem+json"
        self.send_response(status)
        self.send_header("Content-Type", kind or usual)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = False

    def log_message(self, *_):
        pass
