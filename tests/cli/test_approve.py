import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from wildgecu_tui.home.telegram import MAX_PENDING, admit, code_for, load_pairing, pairing_file


def saved(home):
    return json.loads(pairing_file(home).read_text())


def test_the_file_keeps_the_go_shape_and_approving_needs_no_engine(empty_home, cli):
    code = code_for(empty_home, 7)
    assert code_for(empty_home, 7) == code != code_for(empty_home, 8)
    assert cli("approve", "telegram", f" {code.lower()} ").exit_code == 0
    assert saved(empty_home) == {"allowed_users": [7], "pending_otps": {"8": code_for(empty_home, 8)}}
    assert pairing_file(empty_home).stat().st_mode & 0o777 == 0o600
    assert not empty_home.log_file.exists()


def test_a_wrong_or_used_code_admits_nobody(empty_home, cli):
    used, waiting = code_for(empty_home, 7), code_for(empty_home, 8)
    admit(empty_home, used)
    for code in (used, waiting[:-1], "", "8"):
        result = cli("approve", "telegram", code)
        assert (result.exit_code, "Message the bot" in result.stderr) == (1, True)
    assert saved(empty_home)["allowed_users"] == [7]


def test_a_code_expires_though_the_file_is_written_since(empty_home, cli, monkeypatch):
    earlier = time.time() - 61 * 60
    with monkeypatch.context() as past:
        past.setattr(time, "time", lambda: earlier)
        code = code_for(empty_home, 7)
    assert cli("approve", "telegram", code).exit_code == 1
    assert code_for(empty_home, 7) != code


@pytest.mark.parametrize(("age", "exit_code"), [(60, 0), (7200, 1)])
def test_a_code_of_the_go_version_is_as_old_as_its_file(home, cli, age, exit_code):
    pairing_file(home).write_text('\ufeff{"allowed_users": null, "pending_otps": {"7": "AB12CD"}, "note": 1}')
    os.utime(pairing_file(home), (time.time() - age,) * 2)
    assert cli("approve", "telegram", "AB12CD").exit_code == exit_code
    assert load_pairing(home).allowed == ([] if exit_code else [7])
    assert load_pairing(home).other_keys == {"note": 1}


@pytest.mark.parametrize("text", ['{"allowed_users": [1,]}', "[1]", '{"allowed_users": ["ann"]}'])
def test_a_broken_file_is_named_and_never_overwritten(home, cli, text):
    pairing_file(home).write_text(text)
    assert "telegram.json" in cli("approve", "telegram", "X").stderr
    assert pairing_file(home).read_text() == text


def test_only_the_newest_codes_are_kept(empty_home):
    for user in range(MAX_PENDING + 5):
        code_for(empty_home, user)
    assert list(load_pairing(empty_home).pending) == list(range(5, MAX_PENDING + 5))


def test_writers_at_the_same_time_lose_nobody(empty_home):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda user: admit(empty_home, code_for(empty_home, user)), range(16)))
    assert sorted(saved(empty_home)["allowed_users"]) == list(range(16))
