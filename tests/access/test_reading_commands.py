"""Rules against a real bash: seeded commands are run, and what ran is compared with what was judged."""

import random
import subprocess

import pytest

from wildgecu_tui.home import rules

# The only programs on PATH. Each notes its name in a file.
PROGRAMS = ("safe", "other", "denied")
WORDS = (
    "a",
    "'a b'",
    '"a;b"',
    "'$(other)'",
    "\\;",
    "\\'",
    "-x",
    "a=b",
    "{a,b}",
    "é",
    "'#'",
    "a#b",
    '""',
    "\\\n",
)
SPELLINGS = ("{}", "'{}'", '"{}"', "\\{}", "''{}", "A=1 {}", "../bin/{}", "2>log {}", "command {}", "! {}")
SHAPES = (
    *(f"{{0}}{joint}{{1}}" for joint in (";", " && ", " || ", "|", " |& ", " & ", "\n", " # it's\n")),
    *("( {0} )", "{{ {0}; }}", "{1} $({0} )", '{1} "$({0} )"', "{1} `{0}`", "{1} <({0})", "A=$({0} ) {1}"),
    *("if {0}; then {1}; fi", "for a in b; do {0}; done", "case a in a) {0};; esac", "f() {{ {0}; }}; f"),
    *("{1} <<E\n$({0} )\nE\n:", "{1} <<<$({0} )", "{1} ${{a:-$({0} )}}", "[[ $({0} ) ]]", "time {0}"),
    *("{1} >$({0} )log", "a=($({0} ))", "{1} $((1+$({0} )0))", "export A=`{0}`"),
)


def command(chance, depth):
    if depth and chance.random() < 0.8:
        return chance.choice(SHAPES).format(command(chance, depth - 1), command(chance, depth - 1))
    spelling = chance.choice(SPELLINGS) if chance.random() < 0.5 else "{}"
    words = chance.choices(WORDS, k=chance.randrange(3))
    return " ".join([spelling.format(chance.choice(PROGRAMS)), *words])


def damaged(chance, text):
    """With a stray mark, as a model might leave one."""
    at = chance.choice([index for index, character in enumerate(f"{text} ") if character == " "])
    return text[:at] + chance.choice(["'", '"', "\\", " #", "\n", "`", "\t", "\r", ";"]) + text[at:]


@pytest.mark.parametrize("seed", range(2))
def test_no_rule_is_fooled_about_what_bash_runs(seed, tmp_path):
    chance = random.Random(seed)
    for folder in ("bin", "work"):
        (tmp_path / folder).mkdir()
    for name in PROGRAMS:
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\necho {name} >>"$RAN"\n')
        (tmp_path / "bin" / name).chmod(0o755)
    denials = allowances = 0
    for number in range(200):
        text = command(chance, chance.randrange(4))
        text = damaged(chance, text) if chance.random() < 0.3 else text
        log = tmp_path / f"ran-{number}"  # a program in the background can outlive its command
        log.touch()
        options = {
            "cwd": tmp_path / "work",
            "env": {"PATH": str(tmp_path / "bin"), "RAN": str(log)},
            "input": b"",
        }
        subprocess.run(["/bin/bash", "-c", text], capture_output=True, check=False, **options)
        ran = log.read_text().split()
        if "denied" in ran:
            denials += 1
            assert rules.denying(["bash(denied*)"], "bash", text), text
        if rules.allows(["bash(safe *)"], "bash", text):
            allowances += 1
            assert ran in (["safe"], []), text
    assert denials > 30 and allowances > 3
