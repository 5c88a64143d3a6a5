"""The wheel's build backend: maturin, run by xtask so that the DuckDB extension is built too.

`pip install --config-settings profile=dev` makes an unoptimised build.
"""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from maturin import prepare_metadata_for_build_wheel

__all__ = ["build_sdist", "build_wheel", "prepare_metadata_for_build_wheel"]


class UnsupportedOperation(Exception):
    """PEP 517's name for it."""


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    if shutil.which("cargo") is None:
        raise SystemExit(
            "building paimon-lake needs Rust 1.95 or later: `cargo` is not on the PATH"
        )
    flags = ["--dev"] if (config_settings or {}).get("profile") == "dev" else []
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cargo", "xtask", "wheel", folder, *flags], check=True)
        (wheel,) = Path(folder).iterdir()
        shutil.move(wheel, Path(wheel_directory, wheel.name))
        return wheel.name


def build_sdist(sdist_directory: str, config_settings: Mapping[str, str] | None = None) -> str:
    raise UnsupportedOperation("paimon-lake is built from its Git repository; ask for a wheel")
