"""The official conformance suite's server scenarios. docs/mcp.md lists those that do not apply, and why.

The suite's fixture tools live on a server behind toolscout and are pinned, so each call takes the whole way.
"""

import json
import re
import subprocess
import sys

import pytest
from fixture_server import TOOLS
from front_service import HERE, NPM, serve

NOT_APPLICABLE = re.compile(
    r"resources-|prompts-|completion-|sep-2164-|sep-2640-|tasks-|logging-|tools-call-with-logging|server-sse-polling"
    r"|input-required-result-non-tool-request"
)
CHECKS_NOT_APPLICABLE = ("sep-2549-prompts-", "sep-2549-resources-")


def scenarios():
    """Each scenario that applies, at the newest revision of each era that has it."""
    listing = subprocess.check_output([NPM / "conformance", "list", "--server"], text=True)
    for name, revisions in re.findall(r"- (\S+) \[(.*)\]", listing):
        if not NOT_APPLICABLE.match(name):
            yield from ((name, revision) for revision in revisions.split(",") if revision >= "2025-11-25")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    servers = {"fixture": {"command": sys.executable, "args": [str(HERE / "fixture_server.py")]}}
    pinned = f"[select]\npinned = {json.dumps([f'fixture__{name}' for name in TOOLS])}"
    with serve(tmp_path_factory.mktemp("scout"), servers, pinned) as service:
        command = ["node", HERE / "relay.mjs", service.url, service.key]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as relay:
            yield relay.stdout.readline().strip()
            relay.kill()


@pytest.mark.parametrize(("scenario", "revision"), list(scenarios()))
def test_server_scenario(scenario, revision, url, tmp_path):
    options = ["--url", url, "--scenario", scenario, "--spec-version", revision, "--timeout", "120000", "-o", tmp_path]
    subprocess.run([NPM / "conformance", "server", *options], check=False)
    checks = [check for path in tmp_path.rglob("checks.json") for check in json.loads(path.read_text())]
    checks = [check for check in checks if not check["id"].startswith(CHECKS_NOT_APPLICABLE)]
    assert [check for check in checks if check["status"] in ("FAILURE", "WARNING")] == []
    assert any(check["status"] == "SUCCESS" for check in checks)
