"""A real `turnwise serve`, on a private Postgres and a free port."""

import json
import os
import shutil
import subprocess
import tempfile

import httpx
import psycopg
from waiting import PATIENCE, eventually

TOKEN = "scenarios"


def clean_environment(**variables):
    """Leaves out whatever would point a process at the developer's own deployment."""
    ours = ("TURNWISE_", "DATABASE_URL")
    return {
        name: value
        for name, value in os.environ.items()
        if name == "TURNWISE_PG_BIN" or not name.startswith(ours)
    } | variables


class Server:
    def __init__(self, token=TOKEN):
        self._binary = os.environ["TURNWISE_BIN"]
        self._folder = tempfile.mkdtemp()
        # As root, the cluster runs as another account, which must be able to pass through.
        os.chmod(self._folder, 0o711)
        flags = [
            "--dev",
            "--data-dir",
            f"{self._folder}/data",
            "--listen",
            "127.0.0.1:0",
        ]
        tokens = {"TURNWISE_WORKER_TOKEN": token} if token else {}
        self._process = subprocess.Popen(
            [self._binary, "serve", "--json", "--scan-interval", "100ms", *flags],
            env=clean_environment(**tokens),
            stdout=subprocess.PIPE,
        )
        announcement = json.loads(self._process.stdout.readline())
        self.url = announcement["url"].rstrip("/")
        self.database_url = announcement["database_url"]
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http = httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE)
        self._database = psycopg.connect(self.database_url, autocommit=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._http.close()
        self._database.close()
        self._process.terminate()
        self._process.communicate()
        shutil.rmtree(self._folder)

    def get(self, path):
        return self._http.get(path).raise_for_status().json()

    def post(self, path, body):
        headers = {"Content-Type": "application/json"}
        reply = self._http.post(path, content=json.dumps(body), headers=headers)
        return reply.raise_for_status().json()

    def command(self, *arguments):
        environment = clean_environment(DATABASE_URL=self.database_url)
        command = [self._binary, *arguments]
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)

    def sql(self, statement):
        return self._database.execute(statement).fetchone()[0]

    def enqueue(self, type, payload=None, **fields):
        return self.enqueue_all([{"type": type, "payload": payload, **fields}])[0]

    def enqueue_all(self, tasks):
        return self.post("/v1/queues/default/tasks", {"tasks": tasks})["ids"]

    def make_suspects(self, tasks):
        """Enqueues tasks whose first attempt fails, and whose second expires."""
        ids = self.enqueue_all(tasks)

        def claim(lease):
            for id in ids:
                self.wait_for(id, "ready")
            body = {"max": len(ids), "lease": lease}
            return self.post("/v1/queues/default/claims", body)["tasks"]

        for task in claim("1m"):
            failure = {"execution_id": task["execution_id"], "retry_after": "10ms"}
            self.post(f"/v1/tasks/{task['id']}/fail", failure)
        claim("100ms")
        for id in ids:
            assert self.wait_for(id, "ready")["last_error"] == "lease expired"
        return ids

    def task(self, id):
        return self.get(f"/v1/tasks/{id}")

    def wait_for(self, id, state):
        def reached():
            task = self.task(id)
            return task if task["state"] == state else None

        return eventually(f"task {id} is {state}", reached)

    def history(self, id):
        """The outcome of each execution."""
        attempts = self.get(f"/v1/tasks/{id}/attempts")["attempts"]
        return [attempt["outcome"] for attempt in attempts]

    def live_tasks(self):
        return self.sql(
            "SELECT count(*) FROM turnwise.tasks"
            " WHERE state IN ('ready', 'leased', 'retry_wait')"
        )

    def cancel(self, id):
        self.command("task", "cancel", str(id))

    def cancel_all(self):
        if self.live_tasks():
            self.command("task", "cancel", "--queue", "default")
