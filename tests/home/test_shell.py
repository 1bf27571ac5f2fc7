"""The reading of commands, held against what bash itself runs."""

import random
import shutil
import subprocess

import pytest

from wildgecu_tui.home import rules, shell

SPELLINGS = ["mark", "'mark'", '"mark"', "m\\ark", "\\mark", "ma''rk", "$'mark'", "ma\\\nrk"]
BETWEEN = [" ", "  ", "\t", " \\\n", " >f ", " 2>&1 ", " </dev/null ", " > 'f g' ", " >$(echo f) ", " &>f "]
BEFORE = ["", "", "A=1 ", "A='x; y' ", "A=$(echo x) ", ">f ", "! ", "time ", "command ", "2>f A=1 "]
HARMLESS = [
    *(
        "echo a",
        "echo 'a; b'",
        'echo "it\'s"',
        "echo \\'",
        "echo \\\\",
        "echo a#b",
        "true",
        "echo $((1 << 2))",
    ),
    *(
        "echo ${A:-'}'}",
        "echo $'\\''",
        "[ -n a ]",
        "[[ a < b ]]",
        "A=(1 2)",
        "echo é",
        "echo a\\ b",
        "echo {a,b}",
    ),
]
AROUND = [
    *("H; X", "H && X", "H | X", "H & X; wait", "H\nX", "X; H", "X | H", "(X)", "{ X; }", "H # it's \\\nX"),
    *("echo $(X)", 'echo "$(X)"', "echo `X`", 'echo "`X`"', "cat <(X)", "echo ${B:-$(X)}", "echo ${B:-`X`}"),
    *("if H; then X; fi", "for i in 1; do X; done", "case a in a) X;; esac", "(f() { X; }; f)", "A=$(X)"),
    *("cat <<E\nit's\nE\nX", "cat <<E\n$(X)\nE\nH", "cat <<E\n`X`\nE\nH", "cat <<'E' && X\n\"\nE\nH"),
    *("X\n)", "X\n'", "H >f; X", "[[ -n $(X) ]]", "false || X", "H |& X", "while X; do break; done"),
]
NOISE = [*"'\"\\`$;&|<>(){}#!\n\t\r *", "\\\n", "$(", "${", "<<", "$'", "mark", " mark ", "a", "A=1 ", "é"]


def generated(chance):
    command = chance.choice(BEFORE) + chance.choice(SPELLINGS) + chance.choice(BETWEEN) + "it"
    for _ in range(chance.randrange(4)):
        around = chance.choice(AROUND).replace("H", chance.choice(HARMLESS))
        command = around.replace("X", command)
    return command


def marking(commands, folder):
    """The commands in which bash runs the function `mark`, each with the arguments that it got."""
    script = """
        mark() { printf '%s\\0%s\\0' "$number" "$*" >&9; }
        number=0
        while IFS= read -rd '' command; do (eval "$command") </dev/null &>/dev/null; ((++number)); done 9>&1
    """
    bash = shutil.which("bash") or pytest.skip("needs bash")
    given = "".join(f"{command}\0" for command in commands).encode()
    said = (
        subprocess.run([bash, "-c", script], input=given, cwd=folder, stdout=-1, timeout=60)
        .stdout.decode()
        .split("\0")
    )
    return [
        (commands[int(number)], arguments) for number, arguments in zip(said[:-1:2], said[1::2], strict=True)
    ]


def test_a_deny_rule_stops_whatever_bash_would_run(tmp_path):
    chance = random.Random(12)
    ran = [
        command for command, got in marking([generated(chance) for _ in range(400)], tmp_path) if got == "it"
    ]
    assert len(ran) > 250
    assert [command for command in ran if not rules.denying(["bash(mark it)"], "bash", command)] == []


def test_what_a_wildcard_allows_runs_no_second_command_and_writes_no_file(tmp_path):
    chance = random.Random(12)
    tried = ("echo " + "".join(chance.choices(NOISE, k=chance.randrange(1, 9))) for _ in range(8000))
    allowed = [command for command in tried if rules.allows(["bash(echo *)"], "bash", command)][:400]
    assert len(allowed) == 400
    assert (marking(allowed, tmp_path), list(tmp_path.iterdir())) == ([], [])


def test_any_text_is_read_without_an_error():
    chance = random.Random(12)
    for _ in range(1000):
        noise = "".join(chance.choices([*NOISE, "\0", "\ud800"], k=chance.randrange(20)))
        assert "ls" in shell.split(f"ls; {noise}").commands, noise


@pytest.mark.parametrize("unit", ["a|", "<<", "(", "$(", "a >f ", "{ "])
def test_a_huge_broken_command_is_still_read(unit):
    assert rules.denying(["bash(git push*)"], "bash", f"A='x y' git push\n{unit * 5000}")
