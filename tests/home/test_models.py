from wildgecu_tui.home.config import Config, parse
from wildgecu_tui.home.models import resolve

CONFIG = """
providers:
  lab: {type: openai, base_url: http://gpu.test/v1, api: Responses, stall_seconds: 900, temperature: 1}
agents:
  - {name: quick, url: http://gpu.test, model: tiny, effort: none}
model_info:
  tiny:
    effort: high
    temperature: 0
    extra_body:
      top_k: 40
      seed: "7"
      stream_options: null
      provider: {order: [groq, no, env(WHO)], allow_fallbacks: False, share: 0.5}
"""


def test_an_entrys_controls_win_over_model_infos_and_those_over_a_providers(home):
    config = parse(CONFIG, Config, home, {})
    provided, entry = resolve(config, "lab/tiny"), resolve(config, "quick")
    assert (provided.info.effort, provided.info.temperature, provided.info.stall_seconds) == ("high", 0, 900)
    assert (entry.info.effort, entry.info.temperature, entry.info.stall_seconds) == ("none", 0, None)
    assert provided.access.api == "responses"


def test_extra_body_keeps_the_types_that_json_would(home):
    assert resolve(parse(CONFIG, Config, home, {"WHO": "me"}), "quick").info.extra_body == {
        "top_k": 40,
        "seed": "7",
        "stream_options": None,
        "provider": {"order": ["groq", "no", "me"], "allow_fallbacks": False, "share": 0.5},
    }
