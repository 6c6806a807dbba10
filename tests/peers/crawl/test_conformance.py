"""The official conformance suite's client scenarios. docs/servers.md lists those that do not apply, and why."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SUITE = Path(os.environ["PEERS"]) / "npm/node_modules/.bin/conformance"
NOT_APPLICABLE = re.compile(r"elicitation-|sep-2640-|auth/(client-credentials-jwt|enterprise-|dpop|wif-)")


def scenarios():
    """Each scenario that applies, at the newest revision of each era that has it."""
    listing = subprocess.check_output([SUITE, "list", "--client"], text=True)
    for name, revisions in re.findall(r"- (\S+) \[(.*)\]", listing):
        if not NOT_APPLICABLE.match(name):
            yield from ((name, revision) for revision in revisions.split(",")[-2:] if revision != "2025-06-18")


@pytest.mark.parametrize(("scenario", "revision"), list(scenarios()))
def test_client_scenario(scenario, revision, tmp_path):
    client = f"{sys.executable} {Path(__file__).with_name('conformance_client.py')}"
    command = [SUITE, "client", "--command", client, "--scenario", scenario, "--timeout", "120000", "-o", tmp_path]
    run = subprocess.run(command + ([] if revision == "extension" else ["--spec-version", revision]), check=False)
    assert run.returncode == 0, [path.read_text() for path in tmp_path.rglob("std*.txt")]
