"""The official SDK clients search, and then call the reference servers, through both transports."""

import json
import subprocess
import sys

import pytest
from front_service import HERE, NPM, PEERS, serve

HOSTS = {
    "python-1": ([PEERS / "mcp1/bin/python", HERE / "python_host.py"], [], "2025-11-25"),
    "python-2": ([PEERS / "mcp2/bin/python", HERE / "python_host.py"], [], "2026-07-28"),
    "typescript-1": (["node", HERE / "typescript_host.mjs"], ["1"], "2025-11-25"),
    "typescript-2": (["node", HERE / "typescript_host.mjs"], ["2"], "2026-07-28"),
}
SETTINGS = "[policy]\ntrusted_servers = ['time']\n[calls]\nconfirm = [{ server = 'fixture' }]"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def service(tmp_path_factory, files):
    servers = {
        "time": {"command": str(PEERS / "mcp2/bin/mcp-server-time")},
        "files": {"command": str(NPM / "mcp-server-filesystem"), "args": [str(files)]},
        "everything": {"command": str(NPM / "mcp-server-everything"), "args": ["stdio"]},
        "fixture": {"command": sys.executable, "args": [str(HERE / "fixture_server.py")]},
    }
    with serve(tmp_path_factory.mktemp("scout"), servers, SETTINGS) as running:
        yield running


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("host", HOSTS)
def test_search_then_call(host, transport, service, files):
    note = files / f"{host}-{transport}.txt"
    steps = [
        ("what time is it in Tokyo now", "time__get_current_time", {"timezone": "Asia/Tokyo"}),
        ("write text to a new file", "files__write_file", {"path": str(note), "content": "héllo"}),
        ("read a text file", "files__read_text_file", {"path": str(note)}),
        ("read a text file", "files__read_text_file", {"file": str(note)}),
        ("get a tiny image", "everything__get-tiny-image", {}),
        ("start a long running operation", "everything__trigger-long-running-operation", {"duration": 1, "steps": 3}),
        ("test input required multi round", "fixture__test_input_required_result_multi_round", {}),
    ]
    answers = {"What is your name?": {"name": "Ada"}, "What is your favorite color?": {"color": "teal"}}
    target = {"url": service.url, "key": service.key} if transport == "http" else {"command": [*service.command, "mcp"]}
    program, version, revision = HOSTS[host]
    plan = json.dumps({"steps": steps, "answers": answers, **target})
    seen = json.loads(subprocess.check_output([*program, plan, *version], timeout=300))
    time, written, read, mistaken, image, long_running, rounds = seen["results"]

    assert seen["revision"] == revision
    assert seen["listed"] == ["search_tools", "call_read_tool", "call_tool"]
    assert time["runner"] == "call_read_tool" and "Asia/Tokyo" in time["content"][0]["text"]
    assert written["runner"] == read["runner"] == "call_tool"
    assert note.read_text() == read["structuredContent"]["content"] == "héllo"
    assert mistaken["isError"] and '"path" is a required property' in mistaken["content"][0]["text"]
    assert "image/png" in [block.get("mimeType") for block in image["content"]]
    assert not long_running.get("isError") and {1, 2} <= set(seen["progress"])
    assert "teal" in rounds["content"][0]["text"]

    about_writing, about_rounds, *from_the_server = seen["questions"]
    assert "files__write_file" in about_writing and '"content": "héllo"' in about_writing
    assert "multi_round" in about_rounds and from_the_server == list(answers)
