"""What the Python and browser tests share. They run against the installed wheel; `tests/run` builds and installs it."""

import os
import shutil
from collections.abc import Callable

import pytest


@pytest.fixture(scope="session")
def program() -> Callable[[str], str]:
    """Finds a program. Without it the test is skipped, or fails if FORAGE_TEST_ALL is set."""

    def find(name: str) -> str:
        path = shutil.which(name)
        if path is None:
            (pytest.fail if os.environ.get("FORAGE_TEST_ALL") else pytest.skip)(f"{name} is not installed")
        return path

    return find
