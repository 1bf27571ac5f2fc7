"""Real projects build and test in the sandbox with no set-up."""

import shutil
from pathlib import Path

import pytest

from tests.support.real import USERS_PATH
from tests.support.sandbox import put

pytestmark = pytest.mark.real

PYTHON = {"test_a.py": "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n"}
PROJECTS = {
    "uv": (
        PYTHON | {"pyproject.toml": '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.8"\n'},
        "uv run --offline python -m unittest",
        "Ran 1 test",
    ),
    "pyenv": (
        PYTHON,
        "pyenv exec python3 -m venv --without-pip env && env/bin/python -m unittest",
        "Ran 1 test",
    ),
    "npm": (
        {"package.json": '{"name": "a", "scripts": {"test": "node -p 6*7"}}'},
        "npm install --offline --no-audit --no-update-notifier && npm test --no-update-notifier",
        "42",
    ),
    "cargo": (
        {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n', "src/lib.rs": "#[test]\nfn a() {}\n"},
        "cargo test --offline --lib",
        "1 passed",
    ),
}


@pytest.mark.parametrize("tool", PROJECTS)
async def test_a_project_builds_and_tests(box, tool):
    if not (program := shutil.which(tool, path=USERS_PATH)):
        pytest.skip(f"needs {tool}")
    box.env["PATH"] = USERS_PATH
    above = Path(program).parent.parent  # a test has a user's folder of its own, which holds no versions
    box.env |= {"pyenv": {"PYENV_ROOT": str(above)}, "cargo": {"RUSTUP_HOME": f"{above.parent}/.rustup"}}.get(
        tool, {}
    )
    files, command, passed = PROJECTS[tool]
    for name, text in files.items():
        put(box.project / name, text)
    done = await box.run(command, seconds=50)
    assert done.code == 0 and passed in done.text, done
    assert not box.asked
