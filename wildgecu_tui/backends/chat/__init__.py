"""Models behind an API. OpenAI-compatible URLs and litellm's providers give chunks of the same shape."""
