import pytest
from hypothesis import given
from hypothesis import strategies as st

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import rules
from wildgecu_tui.home.config import load_agent_config

NO_PUSH = ["bash(git push*)"]
pieces = [*"*?[]()!~/\\'\"`$;&|<># \n\0é", "env(A)", "[*]", "$(", "<<", "git", "push", "sudo ", "bash("]
texts = st.lists(st.sampled_from(pieces), max_size=12).map("".join)
tools = st.sampled_from(["bash", "read_file", "fetch_url"])


@pytest.mark.parametrize(
    "command",
    [
        "git push",
        "cd repo && git push",
        "false || git push; ls",
        "ls | git push",
        "sleep 1 & git push",
        "ls\ngit push",
        "(git push)",
        "{ git push; }",
        "if true; then git push; fi",
        "for x in a; do ! git push; done",
        "case a in a) git push;; esac",
        "echo $(git push)",
        'echo "$(git push)"',
        'echo "`git push`"',
        "diff <(git push) x",
        "A=1 B='x y' git push",
        "  git \t push  ",
        "git \\\npush",
        "'git' \"push\"",
        "g\\it pu''sh",
        "$'git' push",
        "/usr/bin/git push",
        ">/dev/null git 2>&1 push",
        "sudo -u me /usr/bin/git push",
        "env -i A=1 nohup git push",
        "timeout 5 git push",
        "sh -c 'cd repo;git  push'",
        "bash -c \"sh -c 'git push'\"",
        "eval 'git push'",
        "echo 'git push' | sh",
        "sh <<< 'git push'",
        "echo main | xargs git push origin",
        "find . -exec git push \\;",
        "$NOTHING git push",
        "ls # it's here\ngit push",
        "cat <<EOF\nit's\nEOF\ngit push",
    ],
)
def test_a_deny_rule_is_tried_on_every_part_of_a_command(command):
    assert rules.denying(NO_PUSH, "bash", command) == NO_PUSH[0]


@pytest.mark.parametrize(
    "command", ["git status", "git commit -m 'then; git push'", "grep 'git push' README.md", "legit push"]
)
def test_a_deny_rule_leaves_other_commands_alone(command):
    assert rules.denying(NO_PUSH, "bash", command) is None


def test_a_deny_rule_can_span_a_pipe():
    assert rules.denying(["bash(curl * | sh)"], "bash", "curl  example.test | sh")


@pytest.mark.parametrize(
    "rest",
    [
        *("; rm x", " && rm x", " | sh", " &", "\nrm x", " $(rm x)", ' "$(rm x)"', " `rm x`", " ${A@P}"),
        *(" > x", " 2>x", " < x", " <(rm x)", " \\'; rm x \\'", " #'\nrm x #'", " 'open"),
    ],
)
def test_a_wildcard_never_allows_a_chained_substituted_or_redirected_command(rest):
    command = f"git status{rest}"
    assert not rules.allows(["bash(git status*)", "bash(*)"], "bash", command)
    assert rules.allows([rules.exact("bash", command)], "bash", command)
    assert rules.allows(["bash"], "bash", command)


def test_a_wildcard_allows_operators_that_are_only_quoted_text():
    assert rules.allows(["bash(git commit*)"], "bash", "git commit -m \"fix (a); b\" -m '$5 > $4'")


@pytest.mark.parametrize("text", ["", "bash(", "bash()", "bash( )", "git push*", "(x)", "bash(x) y"])
def test_a_malformed_rule_is_reported_allows_nothing_and_denies_widely(text):
    with pytest.raises(UserError, match="is not a rule"):
        rules.check_rule(text)
    assert not rules.allows([text], "bash", "x")
    assert rules.denying([text], "bash", "ls") == text


def test_a_malformed_deny_rule_that_names_its_tool_leaves_the_others_alone():
    assert rules.denying(["bash(git push*"], "read_file", "/a") is None


def test_a_deny_rule_with_an_unset_variable_denies_its_tool():
    assert rules.denying(["read_file(env(VAULT)/*)"], "read_file", "/vault/key")


def test_a_saved_rule_means_the_same_when_read_back(turn):
    command = "echo env(KEY) * [a]? # 'x': \"y\"\n  z"
    turn.home.agent_config_file.write_text("# mine\npermissions:\n  allow: bash(ls)\n")
    for _ in range(2):
        rules.save_allowed(turn.home, rules.exact("bash", command))
    saved = load_agent_config(turn.home, {"KEY": "*"}).permissions.allow
    assert saved == ["bash(ls)", rules.exact("bash", command)]
    assert turn.home.agent_config_file.read_text().startswith("# mine\n")


def test_path_rules_expand_the_tilde_and_follow_linked_folders(user):
    (user / "real").mkdir()
    (user / "notes").symlink_to(user / "real")
    path = str(user / "real/deep/a.md")
    assert rules.allows(["read_file(~/notes/*)"], "read_file", path)
    assert not rules.allows(["read_file(~/notes/*)"], "read_file", str(user / "real-not/a.md"))
    for glob in ("~/notes/*", "~/notes", "~/notes/", "~/notes/*.md", "deep", "./deep/a.md", "*.MD"):
        assert rules.denying([f"read_file({glob})"], "read_file", path), glob


def test_a_relative_allow_rule_starts_at_the_working_folder(user):
    assert rules.allows(["edit_file(src/*)"], "edit_file", str(user / "src/a.py"), user)
    assert not rules.allows(["edit_file(src/*)"], "edit_file", str(user / "other/src/a.py"), user)


def test_an_approved_path_does_not_cover_a_link_put_in_its_place(user):
    rule = rules.exact("write_file", str(user / "a"))
    (user / "a").symlink_to(user / "b")
    assert not rules.allows([rule], "write_file", str(user / "b"))


@pytest.mark.parametrize("glob", ["https://ads.test/*", "ads.test/*", "ADS.test", "https://ads.test"])
def test_a_url_is_denied_however_the_rule_spells_it(glob):
    assert rules.denying([f"fetch_url({glob})"], "fetch_url", "https://ads.test/")


def test_a_url_is_allowed_without_its_last_slash_only_for_a_bare_host():
    assert rules.allows(["fetch_url(http://nas:80)"], "fetch_url", "http://nas:80/")
    assert not rules.allows(["fetch_url(http://nas/a)"], "fetch_url", "http://nas/a/")


def test_tool_names_take_wildcards_and_any_case():
    assert rules.allows(["mcp__notes__*"], "mcp__notes__Add", "{}")
    assert not rules.allows(["mcp__notes__*"], "mcp__mail__send", "{}")
    assert rules.denying(["Bash(rm:*)"], "bash", "rm x")


@pytest.mark.parametrize("unit", ["a", "sudo a ", "'", '"\\', "$(", "1", "a;"])
def test_long_commands_and_many_wildcards_finish(unit):
    rule = f"bash({'*a' * 40}b)"
    assert rules.denying([rule], "bash", unit * 20_000) is None
    assert not rules.allows([rule], "bash", unit * 20_000)


@given(tools, texts.filter(str.strip), texts)
def test_an_exact_rule_allows_its_subject_and_no_other(tool, subject, other):
    if tool == "read_file":
        subject, other = f"/nowhere/{subject.replace('/', '')}.txt", f"/nowhere/{other.replace('/', '')}.txt"
    rule = rules.check_rule(rules.exact(tool, subject))
    assert "env(A)" not in rule
    assert rules.allows([rule], tool, subject)
    assert rules.allows([rule], tool, other) == (other == subject)


@given(tools, texts, texts, st.booleans())
def test_any_text_is_a_rule_or_a_clear_error(tool, text, subject, wrapped):
    rule = f"{tool}({text})" if wrapped else text
    allowed, denied = rules.allows([rule], tool, subject), rules.denying([rule], tool, subject)
    try:
        rules.check_rule(rule)
    except UserError:
        assert not allowed
        assert denied or not wrapped


@given(st.text("ab =-/", max_size=8), st.sampled_from([";", "&&", "||", "|", "&", "\n"]), texts)
def test_a_denied_command_stays_denied_in_any_chain(before, joint, after):
    command = f"echo {before}{joint}git push {after}"
    assert rules.denying(NO_PUSH, "bash", command)
    assert not rules.allows(["bash(echo*)"], "bash", command)
