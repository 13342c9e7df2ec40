import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def run_command():
    """Runs the `gtd` command named by GTD, or the one that `cargo test --workspace` builds, and parses its JSON."""

    def run(*arguments):
        command = [os.environ.get("GTD", ROOT / "target/debug/gtd"), *map(str, arguments)]
        is_json = arguments[0] != "sample"
        process = subprocess.run(command + ["--json"] * is_json, capture_output=True, text=True, check=False)
        assert process.returncode < 2, process.stderr
        return json.loads(process.stdout) if is_json else None

    return run


@pytest.fixture(autouse=True, scope="session")
def handle_interrupts():
    """A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C would then never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
