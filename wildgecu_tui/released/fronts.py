"""What the session client replaced in the front ends."""

from collections import deque

from wildgecu_tui.cli.chat.approval import ask_until
from wildgecu_tui.protocol.client import SocketClient
from wildgecu_tui.protocol.events import Approval, ApprovalClosed, Event


async def settle(client: SocketClient, approval: Approval, read_ahead: deque[Event]) -> None:
    """Ask, until it is answered here or elsewhere. The events that come meanwhile go to `read_ahead`."""

    async def closed() -> None:
        while not any(isinstance(event, ApprovalClosed) and event.id == approval.id for event in read_ahead):
            read_ahead.append(await client.next_event())

    await ask_until(closed(), approval, client.send)


def schedule(zone: str) -> str:
    from wildgecu_tui.cli.cron.ask import choose, schedules

    return choose(schedules(zone))()
