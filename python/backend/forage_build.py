"""Maturin's build backend, but a wheel for Linux gets a manylinux tag, since PyPI refuses `linux_x86_64`."""

from collections.abc import Mapping

import maturin
from maturin import *  # noqa: F403

# Without a value, maturin chooses the oldest platform that the library can run on.
AUDITED = ["--compatibility", "--auditwheel", "warn"]


def build_wheel(  # type: ignore[no-redef, unused-ignore]
    wheel_directory: str, config_settings: Mapping[str, object] | None = None, metadata_directory: str | None = None
) -> str:
    settings = {"maturin.build-args": [*AUDITED, *maturin.get_maturin_pep517_args(config_settings)]}
    name: str = maturin.build_wheel(wheel_directory, settings, metadata_directory)
    return name
