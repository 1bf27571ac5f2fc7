"""What a command can do with files in the real sandbox."""

import asyncio
import socket

import pytest

from tests.support.sandbox import put
from tests.support.waiting import until
from wildgecu_tui.access import bubblewrap, sandbox, seatbelt
from wildgecu_tui.access.view import View


async def test_it_writes_in_its_own_folders_and_is_told_of_the_key_for_another(box):
    (box.user / "out").mkdir()
    done = await box.run(f"touch a $TMPDIR/b {box.home.workspace}/c && touch ~/d", readable=["~/out"])
    assert (box.project / "a").exists() and (box.home.workspace / "c").exists()
    assert f"write to {box.user}/d. To allow it, add its folder to permissions.writable" in done.notes
    assert (await box.run("test -e $TMPDIR/b && touch ~/out/e", writable=["~/out"])).code == 0
    assert (box.user / "out/e").exists() and not (box.user / "d").exists()


async def test_the_users_folder_is_hidden_until_a_key_shows_it(box):
    put(box.user / "notes/n", "dentist")
    done = await box.run("cat ~/notes/n")
    assert "dentist" not in done.text and "add it to permissions.readable" in done.notes
    done = await box.run("cat ~/notes/n && ! touch ~/notes/m", readable=["~/notes"])
    assert done.code == 0 and "dentist" in done.text


async def test_plan_mode_writes_only_temporary_files(box):
    done = await box.run(f"touch $TMPDIR/t && touch a {box.home.workspace}/b", read_only=True)
    assert "read-only in plan mode" in done.notes and "home" not in done.notes
    assert [*box.project.iterdir(), *box.home.workspace.iterdir()] == []


async def test_the_home_and_dot_files_stay_hidden_when_the_users_folder_is_the_working_folder(box):
    put(box.home.env_file, "KEY=hush"), put(box.user / ".ssh/id", "hush"), put(box.user / ".bashrc")
    put(box.home.skills / "s/SKILL.md", "steps")
    command = (
        "mv .wildgecu w; echo x >>.bashrc; echo x >>.wildgecu/skills/s/SKILL.md; grep -rh -e hush -e steps ."
    )
    done = await box.run(f"{command}; touch new", workdir=box.user, readable=["~/.wildgecu"])
    assert "hush" not in done.text and "steps" in done.text and (box.user / "new").exists()
    assert (box.user / ".bashrc").read_text() == "" and box.home.env_file.exists()
    assert (box.home.skills / "s/SKILL.md").read_text() == "steps"


async def test_what_the_home_links_to_is_hidden_or_shown_as_the_home_is(box):
    box.home.env_file.symlink_to(put(box.project / "deep/keys", "KEY=hush"))
    box.home.skills.mkdir()
    (box.home.skills / "s").symlink_to(put(box.user / "skill/SKILL.md", "steps").parent)
    (box.home.skills / "back").symlink_to(put(box.home.memory_file, "hush"))
    done = await box.run(f"cat deep/keys {box.home.skills}/{{s/SKILL.md,back}}; mv deep other")
    assert "hush" not in done.text and "steps" in done.text and (box.project / "deep").exists()


async def test_a_link_that_a_command_made_shows_nothing_to_the_next(box):
    put(box.user / "private/tool", "hush").chmod(0o755)
    box.env["PATH"] += f":{box.project}/bin"
    await box.run("ln -s ~/private bin; ln -s ~/private data")
    assert "hush" not in (await box.run("cat ~/private/tool", readable=["data"])).text


async def test_paths_that_rules_deny_are_hidden_or_read_only(box):
    put(box.project / ".env", "hush"), put(box.project / "docs/a", "kept")
    done = await box.run("cat .env docs/a; echo >docs/a", deny=["read_file(.env)", "write_file(docs/*)", "("])
    assert "hush" not in done.text and "kept" in done.text and (box.project / "docs/a").read_text() == "kept"
    assert "permissions.deny has read_file(.env)" in done.notes


async def test_programs_on_the_path_run_with_their_settings_and_without_keys(box):
    tool = put(box.user / "apps/tool/bin/tool", "#!/bin/sh\ncat ~/apps/tool/lib/data ~/.npmrc; env")
    tool.chmod(0o755)
    put(box.user / "apps/tool/lib/data", "library"), put(box.user / ".local/share/ring", "hush")
    put(box.user / ".npmrc", "registry=http://me:hush@mirror.test\n//mirror.test/:_authToken=hush\n")
    (box.user / ".local/bin").mkdir()
    (box.user / ".local/bin/tool").symlink_to(tool)
    box.env |= {"PATH": f"{box.user}/.local/bin:/usr/bin:/bin", "ANY": "hush", "UV_PUBLISH_TOKEN": "hush"}
    done = await box.run("tool; cat ~/.local/share/ring /proc/*/environ")
    assert "library" in done.text and "registry=http://mirror.test" in done.text and "hush" not in done.text


async def test_a_socket_in_the_working_folder_cannot_be_reached(box):
    with socket.socket(socket.AF_UNIX) as ours:
        ours.bind(str(box.project / "s"))
        ours.listen()
        done = await box.run("python3 -Sc 'import socket; socket.socket(socket.AF_UNIX).connect(\"s\")'")
    assert done.code == 1 and "Error" in done.text


async def test_a_stopped_command_can_tidy_up(box):
    running = asyncio.create_task(
        box.run("trap 'touch tidy; exit' TERM; touch begun; while :; do sleep 1; done")
    )
    await until((box.project / "begun").exists)
    running.cancel()
    await asyncio.wait([running])
    assert running.cancelled() and (box.project / "tidy").exists()


async def test_without_the_program_the_probe_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(sandbox, "_system", bubblewrap)
    monkeypatch.setattr(sandbox, "_probed", None)
    monkeypatch.setattr(bubblewrap, "system_program", lambda _: None)
    assert "Install the bubblewrap package" in await sandbox.problem()


@pytest.mark.parametrize("folder", ["/work", '/a") (allow default) ("'])
def test_a_profile_for_macos_takes_paths_as_parameters_with_the_nearest_last(folder):
    _, profile, *parameters = seatbelt.arguments(View({f"{folder}/x": "hidden", folder: "write"}), 9)
    assert parameters == [f"-DP0={folder}", f"-DP1={folder}/x"] and folder not in profile
    assert profile.index('file-write* (subpath (param "P0")') < profile.index('(subpath (param "P1")')
