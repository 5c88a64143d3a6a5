"""The manual's examples run, and the package is as its stub and docstrings promise."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import paimon_lake
import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_examples_run_in_order_and_print_what_they_say(page, tmp_path, monkeypatch, capsys):
    """A comment that starts with `# ->` gives what its line prints."""
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(
        r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE
    )
    assert blocks
    names = {}
    for block in blocks:
        exec(block, names)  # noqa: S102
        assert capsys.readouterr().out.splitlines() == re.findall(r"# -> (.*)", block), block


def test_everything_public_has_a_docstring():
    public = [getattr(paimon_lake, name) for name in paimon_lake.__all__]
    members = [
        member
        for owner in filter(inspect.isclass, public)
        for name, member in vars(owner).items()
        if not name.startswith("_")
    ]
    assert [item for item in public + members if not item.__doc__] == []


def test_the_stub_matches_the_native_module(tmp_path):
    command = [sys.executable, "-m", "mypy.stubtest", "paimon_lake._native", "--mypy-config-file"]
    subprocess.run([*command, ROOT / "pyproject.toml"], check=True, cwd=tmp_path)
