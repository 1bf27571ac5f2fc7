import shutil
import subprocess

import pytest

from tests.support.jobs import add_job

# Each prints what the shell would offer for $LINE. Zsh completes only inside its editor, so two of its
# functions are replaced.
SCRIPTS = {
    "bash": 'eval "$(wildgecu completion bash)"; COMP_WORDS=($LINE); COMP_CWORD=$((${#COMP_WORDS[@]} - 1));'
    ' _wildgecu_completion wildgecu; echo "${COMPREPLY[@]}"',
    "zsh": 'compdef() { :; }; compadd() { print -- ${(P)@[-1]}; }; eval "$(wildgecu completion zsh)";'
    " words=(${=LINE}); CURRENT=$#words; _wildgecu_completion",
    "fish": "wildgecu completion fish | source; complete --do-complete $LINE",
}


@pytest.fixture
def team(home):
    add_job(home, "backup")
    add_job(home.create_agent("scout", "You scout."), "briefing")
    (home.crons / "broken.md").write_text("---\ncron: [\n")
    return home


@pytest.mark.parametrize("shell", SCRIPTS)
def test_the_real_shell_completes_an_agents_jobs(team, shell, monkeypatch):
    if not shutil.which(shell) or (
        shell == "bash" and subprocess.call([shell, "-c", "((BASH_VERSINFO > 4))"])
    ):
        pytest.skip(f"needs a recent {shell}")
    monkeypatch.setenv("LINE", "wildgecu --agent scout cron test b")
    done = subprocess.run([shell, "-c", SCRIPTS[shell]], capture_output=True, text=True)
    assert done.stdout.split() == ["briefing"], done.stderr


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("doc", ["doctor"]),
        ("chat --agent ", ["main", "scout"]),
        ("agent show s", ["scout"]),
        ("cron rm ", ["backup", "broken"]),
        ("cron edit --agent scout ", ["briefing"]),
        ("cron edit --agent nobody ", []),
        ("--home /nowhere --agent ", ["main"]),
        ("completion ", ["bash", "zsh", "fish"]),
    ],
)
def test_names_come_from_the_home_and_the_agent_on_the_line(team, cli, monkeypatch, line, offered):
    monkeypatch.setenv("_WILDGECU_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"wildgecu {line}")
    monkeypatch.setenv("COMP_CWORD", str(line.count(" ") + 1))
    result = cli()
    assert (result.exit_code, result.output.split()) == (0, [f"plain,{name}" for name in offered])
