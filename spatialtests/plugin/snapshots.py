"""Stores a gate's answers through syrupy. Reading them back needs no pytest, and is the engine's job."""

import warnings
from pathlib import Path
from typing import Any

import pytest
from syrupy.assertion import SnapshotAssertion
from syrupy.data import SnapshotCollection, SnapshotCollections
from syrupy.extensions.single_file import SingleFileSnapshotExtension
from syrupy.location import PyTestLocation

from spatialtests.files import replacing

_PATH: pytest.StashKey[Path] = pytest.StashKey()
_FAILED_WRITES: list[OSError] = []


class AnswersExtension(SingleFileSnapshotExtension):
    @classmethod
    def get_location(cls, *, test_location: PyTestLocation, index: object) -> str:
        """Not beside the test module, which lies in the installed package."""
        return str(test_location.item.stash[_PATH])

    def discover_snapshots(self, **_: Any) -> SnapshotCollections:
        """None, or syrupy would delete those of the gates that had an error or did not run."""
        return SnapshotCollections()

    @classmethod
    def write_snapshot_collection(cls, *, snapshot_collection: SnapshotCollection, **_: Any) -> None:
        """Not every syrupy replaces a file whole, or leaves it readable to others."""
        (snapshot,) = snapshot_collection
        assert isinstance(snapshot.data, bytes)
        try:
            with replacing(Path(snapshot_collection.location)) as draft:
                draft.write_bytes(snapshot.data)
        except OSError as error:  # If it were raised, syrupy 5 would try again after the gate has its verdict.
            _FAILED_WRITES.append(error)


def store_snapshot(item: pytest.Item, path: Path, text: str) -> None:
    """The file is written before the gate gets its verdict, so a worker that dies later loses nothing."""
    item.stash[_PATH] = path
    session = item.config._syrupy  # type: ignore[attr-defined]
    # Not the `snapshot` fixture: a project may point that at its own folder, which syrupy would then clean up.
    snapshot = SnapshotAssertion(
        session=session, extension_class=AnswersExtension, test_location=PyTestLocation(item), update_snapshots=True
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\s*Can not relate snapshot")  # Files are named after gates, not tests.
        if not snapshot == text.encode():
            raise snapshot.executions[0].exception or OSError(0, "syrupy did not store it")
        session.flush_snapshot_write_queue()
    if _FAILED_WRITES:
        raise _FAILED_WRITES.pop()
