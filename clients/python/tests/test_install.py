"""The package as a newcomer gets it: installed outside the checkout, and run from its README."""

import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from server import Server, clean_environment
from subjects import Worker

PACKAGE = Path(__file__).parent.parent


def pip(*arguments, python=sys.executable):
    command = [sys.executable, "-m", "pip", "--python", python, "--quiet", *arguments]
    subprocess.run(command, env=clean_environment(PYTHONPATH=""), check=True)


def wheel(folder):
    pip("wheel", "--no-deps", "--wheel-dir", folder, PACKAGE)
    return next(folder.glob("turnwise-*.whl"))


def git_url(_):
    """What is committed."""
    return f"git+{PACKAGE.parent.parent.as_uri()}#subdirectory=clients/python"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_readme_runs_a_task(source, tmp_path):
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    pip("install", source(tmp_path), python=python)
    installed = next(tmp_path.glob("venv/lib/*/site-packages"))
    assert (installed / "turnwise/py.typed").exists()
    assert len(list(installed.glob("turnwise-*/licenses/LICENSE-*"))) == 2

    readme = (PACKAGE / "README.md").read_text()
    code = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    assert len(code.splitlines()) < 15
    (tmp_path / "hello.py").write_text(code)

    with Server(token=None) as server:
        # Isolated, so that it cannot import the checkout's copy.
        command = [python, "-I", "-u", tmp_path / "hello.py"]
        worker = Worker(command, clean_environment(TURNWISE_URL=server.url))
        try:
            worker.wait_for("Hello, Ada")
            assert server.wait_for(1, "done")["fairness_key"] == "acme"
            worker.terminate()
            assert (worker.exit_status(), worker.log) == (0, "")
        finally:
            worker.kill()
