"""maturin's build back end, with the perfloom command added to each wheel.

maturin builds a program or an extension, and not both. A launcher in Python would not do: the recorder
starts copies of itself, and must hand its job an environment and signals that no interpreter has touched.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import maturin

Settings = Mapping[str, object]

# maturin puts MODULE.data into the wheel, and pip installs its `scripts` on the PATH.
DATA = Path("perfloom._native.data")

os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"

build_sdist = maturin.build_sdist
prepare_metadata_for_build_wheel = maturin.prepare_metadata_for_build_wheel
prepare_metadata_for_build_editable = maturin.prepare_metadata_for_build_editable


def _build_command(settings: Settings | None) -> str:
    """Builds it for the profile and the target that maturin is given, and returns its path."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target")
    parser.add_argument("--target-dir")
    given, _ = parser.parse_known_args(maturin.get_maturin_pep517_args(settings))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in vars(given).items() if value]
    cargo = ["cargo", "build", "--locked", "--bin=perfloom", "--message-format=json-render-diagnostics"]
    # The dependencies get the features that the extension needs too, so that they are not built twice.
    flags += ["--package=perfloom", "--package=perfloom-python", "--features=perfloom-python/extension"]
    messages = subprocess.run([*cargo, *flags], stdout=subprocess.PIPE, check=True).stdout.splitlines()
    return next(filter(None, (json.loads(message).get("executable") for message in reversed(messages))))


@contextmanager
def _command_in_place(settings: Settings | None) -> Iterator[None]:
    command = _build_command(settings)
    (DATA / "scripts").mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy(command, DATA / "scripts")
        yield
    finally:
        shutil.rmtree(DATA)


def get_requires_for_build_wheel(config_settings: Settings | None = None) -> list[str]:
    if not shutil.which("cargo"):
        sys.exit("perfloom is built with Rust, and cargo is not on the PATH; rustup installs it without root")
    return []


get_requires_for_build_editable = get_requires_for_build_wheel


def build_wheel(
    wheel_directory: str, config_settings: Settings | None = None, metadata_directory: str | None = None
) -> str:
    with _command_in_place(config_settings):
        return maturin.build_wheel(wheel_directory, config_settings, metadata_directory)


def build_editable(
    wheel_directory: str, config_settings: Settings | None = None, metadata_directory: str | None = None
) -> str:
    with _command_in_place(config_settings):
        return maturin.build_editable(wheel_directory, config_settings, metadata_directory)
