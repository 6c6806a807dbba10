"""Runs the real `toolscout` binary on a catalog, so that fitting and reports see exactly what users get."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benches import harness
from benches.harness import Client, Json


@contextmanager
def serve(binary: Path, servers: list[Json], model: Path | None = None) -> Iterator[Client]:
    """Serves `servers` until the block ends, with the built-in encoder or the one in the folder `model`."""
    with tempfile.TemporaryDirectory() as scratch:
        catalog = harness.write_jsonl(Path(scratch, "catalog.jsonl"), servers)
        choice = ("--model", str(model)) if model else ()
        with harness.serve(binary, Path(scratch, "data"), "--catalog", catalog, *choice) as service:
            harness.wait_until(lambda: service.client.status()["servers"] == len(servers), pause=0.05)
            service.client.wait_for_vectors()
            yield service.client
