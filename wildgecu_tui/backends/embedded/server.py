"""The child process. It reads its settings as a line of JSON, and answers with its address."""

import json
import os
import sys
import threading

import xllamacpp


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_engine).start()
    params = xllamacpp.CommonParams()
    params.model.path = settings["path"]
    params.api_keys = [settings["key"]]
    params.n_ctx = settings["window"]
    params.cache_ram_mib = 1024  # keeps the prompts of agents that take turns; the default is 8 GiB
    params.verbosity = 1  # errors only
    params.ui = params.endpoint_slots = False
    try:
        server = xllamacpp.Server(params)
    except RuntimeError:
        os._exit(1)  # llama.cpp has written the cause to stderr
    print(server.listening_address, flush=True)
    threading.Event().wait()


def _end_with_engine() -> None:
    """Exit when stdin closes, which happens however the engine ends, even by SIGKILL."""
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()
