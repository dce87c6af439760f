"""Fixtures beside those of the scenarios."""

import json
import shutil
import subprocess
from pathlib import Path

import psycopg
import pytest
from composer import Project
from server import TOKEN, clean_environment
from subjects import SUBJECTS, Subject, Worker
from waiting import PATIENCE

HERE = Path(__file__).parent

FAILED_JOBS = """
    DROP TABLE IF EXISTS turnwise.failed_jobs;
    CREATE TABLE turnwise.failed_jobs (
        id bigserial, uuid text UNIQUE, connection text, queue text, payload text,
        exception text, failed_at timestamp
    )
"""


@pytest.fixture
def subject(server, proxy):
    with Subject(SUBJECTS["php"], server, proxy) as subject:
        yield subject


@pytest.fixture
def environment(server, proxy):
    return clean_environment(
        TURNWISE_URL=proxy.url,
        TURNWISE_WORKER_TOKEN=TOKEN,
        DATABASE_URL=server.database_url,
        TURNWISE_SCHEMA="turnwise",
    )


def output(command, environment):
    ended = subprocess.run(
        command,
        env=environment,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@pytest.fixture
def php(environment):
    """Runs code that has a `$client` and a `$pdo`, and gives what it returns."""

    def run(code):
        program = f"""
            use Turnwise\\{{Client, NewTask, Refused, SqlClient, Unavailable, Worker}};
            require '{HERE}/../autoload.php';
            require '{HERE}/../../../examples/php-worker/connect.php';
            $client = new Client(getenv('TURNWISE_URL'), getenv('TURNWISE_WORKER_TOKEN'));
            $pdo = connect(getenv('DATABASE_URL'));
            echo json_encode((function () use ($client, $pdo) {{ {code} }})());
        """
        return json.loads(output(["php", "-r", program], environment))

    return run


class Laravel:
    def __init__(self, folder, environment):
        self._folder, self._environment, self.workers = folder, environment, []
        self._artisan = ["php", folder / "artisan.php"]

    def artisan(self, *arguments):
        return output([*self._artisan, *arguments], self._environment)

    def run(self, code):
        """Runs code in the application, and gives the ids of the jobs that it queued."""
        script = self._folder / "script.php"
        script.write_text(f"""<?php
            use App\\Probe;
            use Illuminate\\Queue\\Events\\JobQueued;
            use Turnwise\\Laravel\\TurnwiseQueue;
            app('events')->listen(fn (JobQueued $queued) => print "$queued->id ");
            {code};
        """)
        return [int(id) for id in self.artisan("run", script).split()]

    def dispatch(self, **plan):
        [id] = self.run(f"Probe::dispatch(json_decode('{json.dumps(plan)}', true))")
        return id

    def work(self, *flags, **variables):
        command = [*self._artisan, "queue:work", "--sleep=0", *flags]
        environment = self._environment | {"BLOCK_FOR": "1"} | variables
        self.workers.append(Worker(command, environment))
        return self.workers[-1]


@pytest.fixture(scope="session")
def application(tmp_path_factory):
    """A Laravel application into which Composer has installed the package."""
    folder = tmp_path_factory.mktemp("laravel")
    shutil.copytree(HERE / "laravel", folder, dirs_exist_ok=True)
    (folder / "bootstrap/cache").mkdir(parents=True)
    Project(folder).install_from_archive()
    return folder


@pytest.fixture
def laravel(application, server, environment):
    with psycopg.connect(server.database_url) as connection:
        connection.execute(FAILED_JOBS)
    laravel = Laravel(application, environment)
    yield laravel
    for worker in laravel.workers:
        worker.kill()
