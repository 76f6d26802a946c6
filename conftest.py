"""Fixtures that every package's tests share."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings and reference tables, which are not in the repository."""
    folder = Path(os.environ.get("FIRL_SHARED") or Path(__file__).parent.parent / "shared")
    if not folder.is_dir():
        pytest.skip(f"no reference data in {folder}; set FIRL_SHARED to its folder")
    return folder.resolve()
