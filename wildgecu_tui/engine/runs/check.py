"""A run's `check`: a shell command that says whether the work was really done."""

from collections.abc import Mapping

from wildgecu_tui.access import sandbox
from wildgecu_tui.access.action import Action
from wildgecu_tui.access.environment import child_environment
from wildgecu_tui.access.output import Output
from wildgecu_tui.access.policy import Denied, Policy
from wildgecu_tui.access.processes import ShellCommand
from wildgecu_tui.errors import UserError

RETRIES = 2  # how often each role is sent back to work
TIMEOUT_SECONDS = 1_800.0
_HEAD_BYTES, _TAIL_BYTES = 2_000, 8_000  # More of the end is kept, since a test runner sums up there.


async def failure(command: str, policy: Policy, environ: Mapping[str, str] | None) -> str | None:
    """None if the command exits with 0. Else how it ended, and on the next lines what it printed."""
    env, output = child_environment(policy.home, environ), Output(_HEAD_BYTES, _TAIL_BYTES)
    whole = ShellCommand(command, env, policy.workdir, await _confinement(command, policy.unattended()))
    ending = await policy.processes.run(whole, TIMEOUT_SECONDS, output.add)
    if ending.code == 0:
        return None
    why = "printed too much" if ending.stopped == "flood" else "did not end"
    how = f"was stopped, since it {why}" if ending.code is None else f"exited with {ending.code}"
    return "\n".join([f"The check `{command}` {how}.", output.text().strip(), *ending.notes]).strip()


async def _confinement(command: str, policy: Policy) -> sandbox.Confinement | None:
    """The sandbox for a check.

    It runs what the agent wrote, so it must not be a way out of the agent's own.
    """
    if policy.mode() == "ask" or (policy.mode() == "auto" and policy.yes):
        return None
    if not (problem := await sandbox.problem()):
        return policy.confinement()
    try:
        await policy.permit(Action("bash", "command", command))
    except Denied:
        raise UserError(f"The check cannot be confined, and no rule allows it as it is. {problem}") from None
    return None
