"""The README's own commands and code."""

import signal

import pytest
from composer import Project, readme_blocks
from server import Server, clean_environment
from subjects import Worker


@pytest.fixture(scope="module")
def open_server():
    with Server(token=None) as server:
        yield server


@pytest.mark.parametrize("install", ["install_from_archive", "install_from_git"])
def test_the_readme_runs_a_task(tmp_path, monkeypatch, open_server, install):
    getattr(Project(tmp_path), install)()
    code = readme_blocks("php")[0]
    assert len(code.splitlines()) < 15
    assert "http://127.0.0.1:7420" in code
    (tmp_path / "hello.php").write_text(
        code.replace("http://127.0.0.1:7420", open_server.url)
    )

    monkeypatch.chdir(tmp_path)
    worker = Worker(["php", "hello.php"], clean_environment())
    try:
        worker.wait_for("Hello, Ada")
        worker.process.send_signal(signal.SIGINT)
        assert (worker.exit_status(), worker.log) == (0, "")
        assert open_server.live_tasks() == 0
    finally:
        worker.kill()


def test_an_archive_holds_only_the_package(application):
    installed = application / "vendor/turnwise/turnwise/clients/php"
    assert sorted(path.name for path in installed.iterdir()) == ["README.md", "src"]


def test_the_readme_enqueues_in_a_transaction(php, server):
    php(
        f"$pdo->exec('CREATE TEMP TABLE orders (tenant text)'); {readme_blocks('php')[1]}"
    )
    assert server.live_tasks() == 1
