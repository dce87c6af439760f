"""The programs under test. README.md says what each must do."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from server import TOKEN, clean_environment
from waiting import PATIENCE, eventually

CLIENTS = Path(__file__).parent.parent

SUBJECTS = {
    "python-plain": [sys.executable, CLIENTS / "python/tests/subjects/plain.py"],
    "python-asyncio": [sys.executable, CLIENTS / "python/tests/subjects/coroutines.py"],
    "php": ["php", CLIENTS / "php/tests/subject.php"],
}


class Subject:
    def __init__(self, command, server, proxy):
        self._command, self._workers = command, []
        self._environment = clean_environment(
            TURNWISE_URL=proxy.url,
            TURNWISE_WORKER_TOKEN=TOKEN,
            DATABASE_URL=server.database_url,
            TURNWISE_SCHEMA="turnwise",
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self._workers:
            worker.kill()

    def work(self, nodes=(), slots=1, lease=30, grace=30, token=TOKEN):
        environment = self._environment | {
            "SLOTS": str(slots),
            "LEASE_SECONDS": str(lease),
            "GRACE_SECONDS": str(grace),
            "TURNWISE_WORKER_TOKEN": token,
        }
        if nodes:
            environment["TURNWISE_URL"] = ",".join(node.url for node in nodes)
        self._workers.append(Worker([*self._command, "work"], environment))
        return self._workers[-1]

    def run(self, command, task):
        return subprocess.run(
            [*self._command, command],
            input=json.dumps(task),
            env=self._environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )

    def enqueue(self, command, task):
        ended = self.run(command, task)
        assert ended.returncode == 0, ended.stderr
        return int(ended.stdout)


class Worker:
    def __init__(self, command, environment):
        self._folder = tempfile.TemporaryDirectory()
        self._output, self._log = (Path(self._folder.name, name) for name in "12")
        with self._output.open("w") as output, self._log.open("w") as log:
            self.process = subprocess.Popen(
                command, env=environment, stdout=output, stderr=log, process_group=0
            )

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def lines(self):
        return self._output.read_text().split("\n")[:-1]

    @property
    def starts(self):
        return [int(line[6:]) for line in self.lines if line.startswith("start ")]

    @property
    def most_at_once(self):
        running = most = 0
        for line in self.lines:
            running += line.startswith("start ") - line.startswith("end ")
            most = max(most, running)
        return most

    def wait_for(self, line):
        eventually(f"the worker prints `{line}`", lambda: line in self.lines)

    def wait_for_log(self, text):
        eventually(f"the worker logs `{text}`", lambda: text in self.log)

    def terminate(self):
        self.process.terminate()

    def exit_status(self, within=PATIENCE):
        return self.process.wait(within)

    def kill(self):
        """With any process that it started. Its output is shown if the test has failed."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        print(*self.lines, self.log, sep="\n")
        self._folder.cleanup()
