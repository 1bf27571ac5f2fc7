"""Each maker's SDK reads the stream that our code reads, and the two must agree."""

import json

import pytest

from tests.support.calling import LOOK_UP, ask, results_for
from tests.support.model_server import Reply, call

pytestmark = pytest.mark.real

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 60}}
HI = [{"role": "user", "content": "Hi"}]


def by_chat(url, name):
    from openai import OpenAI

    client = OpenAI(base_url=f"{url}/v1", api_key="key")
    with client, client.chat.completions.stream(model=name, messages=HI) as stream:
        final = stream.get_final_completion()
    message, usage = final.choices[0].message, final.usage
    calls = [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or ()]
    counts = (usage.prompt_tokens, usage.completion_tokens, usage.prompt_tokens_details.cached_tokens)
    return message.content or "", getattr(message, "reasoning_content", ""), calls, counts


def by_responses(url, name):
    from openai import OpenAI

    client = OpenAI(base_url=f"{url}/v1", api_key="key")
    with client, client.responses.stream(model=name, input=HI) as stream:
        final = stream.get_final_response()
    thought = "".join(part.text for item in final.output if item.type == "reasoning" for part in item.summary)
    calls = [(item.name, json.loads(item.arguments)) for item in final.output if item.type == "function_call"]
    usage = final.usage
    counts = (usage.input_tokens, usage.output_tokens, usage.input_tokens_details.cached_tokens)
    return final.output_text, thought, calls, counts


def by_anthropic(url, name):
    from anthropic import Anthropic

    client = Anthropic(base_url=url, api_key="key")
    with client, client.messages.stream(model=name, messages=HI, max_tokens=99) as stream:
        final = stream.get_final_message()
    text, thought = ("".join(getattr(b, kind, "") for b in final.content) for kind in ("text", "thinking"))
    calls = [(block.name, block.input) for block in final.content if block.type == "tool_use"]
    cached = final.usage.cache_read_input_tokens
    return text, thought, calls, (final.usage.input_tokens + cached, final.usage.output_tokens, cached)


def by_gemini(url, name):
    from google.genai import Client

    with Client(api_key="key", http_options={"base_url": url}) as client:
        chunks = list(client.models.generate_content_stream(model=name, contents="Hi"))
    parts = [part for chunk in chunks for part in chunk.parts]
    text, thought = (
        "".join(p.text or "" for p in parts if bool(p.thought) == flag) for flag in (False, True)
    )
    calls = [(item.name, item.args) for chunk in chunks for item in chunk.function_calls or ()]
    usage = chunks[-1].usage_metadata
    counts = (usage.prompt_token_count, usage.candidates_token_count, usage.cached_content_token_count)
    return text, thought, calls, counts


@pytest.mark.parametrize(
    ("spoken", "by_sdk"),
    [("chat", by_chat), ("responses", by_responses), ("anthropic", by_anthropic), ("gemini", by_gemini)],
)
async def test_the_sdk_and_our_code_read_the_same_reply(providers, reach, spoken, by_sdk):
    model, calls = reach(spoken), [call("look_up", word='a "🦎"\n'), call("look_up")]
    for scripted in (
        Reply("Ça va 🦎\u2028 très bien.\r\n\r\ndata: no", usage=USAGE),
        Reply("Looking.", calls, reasoning="Two words.", usage=USAGE),
        Reply(calls=calls, usage=USAGE),
    ):
        providers.script(scripted, scripted)
        pieces = await ask(model, tools=[LOOK_UP])
        reply, spent = pieces.reply, pieces.spent
        ours = [(item.name, json.loads(item.arguments)) for item in reply.calls]
        counts = (spent.input_tokens, spent.output_tokens, spent.cached_tokens)
        assert (reply.content, reply.reasoning, ours, counts) == by_sdk(providers.url, model.name)
        assert reply.content == scripted.text


async def test_googles_sdk_knows_every_field_that_we_send(providers, reach):
    from google.genai import types

    model = reach("gemini", effort="low", temperature=1)
    providers.script(Reply("Looking.", [call("look_up")], reasoning="Hm."))
    reply = (await ask(model, tools=[LOOK_UP])).reply
    await ask(model, "Hi", reply, *results_for(reply), tools=[LOOK_UP])
    raw = providers.requests[1].raw
    contents = [types.Content.model_validate_json(json.dumps(content)) for content in raw["contents"]]
    assert contents[1].parts[1].thought_signature == b"signed thought"
    config = types.GenerationConfig.model_validate(raw["generationConfig"])
    assert config.thinking_config.thinking_level == types.ThinkingLevel.LOW
    assert types.Tool.model_validate(raw["tools"][0]).function_declarations[0].name == "look_up"
