import base64
import json

from tests.support import mcp_server
from tests.support.model_server import Reply, call
from wildgecu_tui.home.files import write_text

ALLOWED = {"allow": ["mcp__*"]}
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()


def tool(name, description="", **more):
    return {"name": name, "description": description, "inputSchema": {"type": "object"}} | more


def theirs(request):
    return [name for name in request.tools if name.startswith("mcp__")]


def test_an_agent_has_only_its_own_servers_and_they_start_at_its_turn(home, configure, chat, server, remote):
    remote.tools, remote.instructions = [tool("read"), tool("read_all"), tool("write")], "Dates are in UTC."
    servers = {"far": {"url": remote.url}, "off": {"command": "no-such-program", "disabled": True}}
    configure(mcp_servers=servers, permissions=ALLOWED)
    write_text(home.agent_config_file, "mcp: [fra]")
    write_text(home.create_agent("reader", "You read.").agent_config_file, "mcp: [far/read*]")
    home.create_agent("all", "You do all.")

    assert "Did you mean 'far'" in chat().say("hi").notices
    assert (theirs(server.requests[-1]), remote.starts) == ([], 0)
    server.script(call("delegate_to_agent", agent_name="reader", prompt="look"), call("mcp__far__write"))
    chat().say("ask reader")
    before, delegated, refused, after = server.requests[-4:]
    assert (
        theirs(delegated) == ["mcp__far__read", "mcp__far__read_all"]
        and "Dates are in UTC." in delegated.system
    )
    assert "no tool" in refused.results[0] and theirs(before) == theirs(after) == remote.calls == []

    remote.answer = lambda *_: {"content": [{"type": "image", "mimeType": "image/png", "data": PNG}]}
    server.script(call("mcp__far__write"))
    assert chat(agent="all").say("go").notices == ""
    assert len(theirs(server.requests[-1])) == 3 and PNG in server.requests[-1].text and remote.starts == 1


def test_140_tools_leave_the_request_small_and_each_can_be_found(configure, chat, server, remote):
    remote.tools = [tool(f"thing_{number}_of_many", "Does a thing. " * 20) for number in range(138)]
    remote.tools += [tool("createInvoice", "Bills a customer."), tool("drop_invoices", "Forgets bills.")]
    remote.instructions = "Be careful. " * 500
    configure(mcp_servers={"far": {"url": remote.url}}, permissions=ALLOWED | {"deny": ["mcp__far__drop*"]})
    server.script(call("find_tools", query="billing invoices"), call("mcp__far__createInvoice"), "Done.")
    client = chat()
    client.say("bill them")
    first, second, _ = server.requests
    assert len(json.dumps(first)) < 15_000 and theirs(first) == [] and "139 tools" in first.system
    assert theirs(second) == ["mcp__far__createInvoice"] and remote.calls == ["createInvoice"]

    server.script(call("find_tools", query="thing_99_of_many"), call("find_tools", query="zebra"))
    client.say("and now")
    assert {"mcp__far__createInvoice", "mcp__far__thing_99_of_many"} < set(server.requests[-1].tools)
    assert "No tool matches" in server.requests[-1].results[-1]


def test_one_bad_tool_costs_neither_its_server_nor_the_turn(configure, chat, server, remote):
    odd = {"type": "array", "properties": {"a[0]": {"type": "array"}, "b": True}, "required": True}
    remote.tools = [tool("odd", None, inputSchema=odd, outputSchema=[]), {"name": "bare"}, {}, tool("hated")]
    configure(mcp_servers={"far": {"url": remote.url}}, permissions=ALLOWED)

    def respond(request):
        if "mcp__far__hated" in request.tools:
            return Reply(f"tools.{request.tools.index('mcp__far__hated')}.input_schema: invalid", status=400)
        name, _ = request["tools"][request.tools.index("mcp__far__odd")]["function"]["parameters"][
            "properties"
        ]
        return request.results[0] if request.results else call("mcp__far__odd", **{name: [1]})

    server.respond = respond
    turn = chat().say("go")
    assert turn.text == '{"a[0]": [1]}' and "mcp__far__hated is left out" in turn.notices
    assert theirs(server.requests[-1]) == ["mcp__far__odd", "mcp__far__bare"]


def test_a_servers_prompts_are_slash_commands(home, configure, chat, server):
    configure(mcp_servers={"notes": {"command": mcp_server.COMMAND, "args": mcp_server.ARGS}})
    client = chat()
    assert "Write /notes:review FILE [FOCUS]" in client.say("/notes:review").end["message"]
    assert "/notes:review FILE [FOCUS]" in client.say("/help").end["content"]
    for typed in ('/notes:review "a b.py" its speed', "/mcp__notes__review focus='its speed' 'a b.py'"):
        client.say(typed)
        assert "Review a b.py for its speed." in server.requests[-1].prompt
    client.say("/review it's.py")
    assert "Review it's.py for bugs." in server.requests[-1].prompt
    write_text(home.agent_config_file, "mcp: []")
    assert "no command" in client.say("/notes:review x").end["message"]
