"""Imports litellm, with its downloads off, and makes one streamed call to the URL given."""

import os
import sys

os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_MODE="PRODUCTION",
)

import litellm

messages = [{"role": "user", "content": "hi"}]
for chunk in litellm.completion(
    "hosted_vllm/small", messages, api_base=sys.argv[1], api_key="key", stream=True
):
    print(chunk.choices[0].delta.content or "", end="")
