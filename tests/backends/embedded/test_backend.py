import asyncio
import random

import pytest

from tests.support.calling import ask, model_of
from tests.support.hub_server import HubServer
from wildgecu_tui.backends import registry
from wildgecu_tui.backends.base import BackendError
from wildgecu_tui.backends.embedded import files, hub
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home

NAME = "geckos/Tiny-GGUF:q4_k_m"
MIB = 1024 * 1024
WEIGHTS = b"GGUF" + random.Random(1).randbytes(3 * MIB)


@pytest.fixture
def stand_in():
    server = HubServer()
    others = ("Tiny-UD-Q4_K_M.gguf", "mmproj-Q4_K_M.gguf", "README.md")
    parts = {f"Q8_0/Tiny-Q8_0-0000{n}-of-00002.gguf": b"GGUF%d" % n for n in (2, 1)}
    server.repos["geckos/Tiny-GGUF"] = {**dict.fromkeys(others, b"x"), "Tiny-Q4_K_M.gguf": WEIGHTS, **parts}
    yield server
    server.close()


@pytest.fixture
def env(stand_in, tmp_path):
    return {"HF_ENDPOINT": stand_in.url, "HF_TOKEN": "hf_dummy", "XDG_CACHE_HOME": str(tmp_path)}


def ignore(done, size):
    pass


@pytest.mark.parametrize(
    ("content", "said"),
    [(None, "No such file"), (b"<html>", "not a GGUF model"), (b"GGUF\3\0\0\0", "Cannot load the model")],
)
async def test_a_missing_or_bad_file_is_named(tmp_path, content, said):
    path = tmp_path / "my model.gguf"
    if content:
        path.write_bytes(content)
    with pytest.raises(BackendError, match=said) as caught:
        await ask(model_of(provider="embedded", model=str(path)))
    assert str(path) in str(caught.value)
    assert caught.value.failure == "refused"


async def test_a_turn_never_starts_a_download(stand_in, env):
    with pytest.raises(BackendError, match="wildgecu init"):
        await ask(model_of(provider="embedded", model=NAME), env=env)
    assert not stand_in.starts


async def test_a_download_says_its_size_first_and_resumes_after_a_cancel(stand_in, env, tmp_path):
    download = await hub.plan(NAME, env)
    assert (download.size, download.done, stand_in.starts) == (len(WEIGHTS), 0, [])

    stand_in.pause_at, begun = MIB, asyncio.Event()
    task = asyncio.create_task(download.run(lambda done, size: done and begun.set()))
    await begun.wait()
    with pytest.raises(UserError, match="being downloaded already"):
        await download.run(ignore)
    task.cancel()
    await asyncio.wait([task])
    assert files.needs_download(NAME, env)
    assert not files.downloaded(env)

    reports = []
    await (await hub.plan(NAME, env)).run(lambda *report: reports.append(report))
    assert stand_in.starts == [0, MIB]
    assert (reports[0], reports[-1]) == ((MIB, len(WEIGHTS)), (len(WEIGHTS), len(WEIGHTS)))
    assert files.model_file(NAME, Home(tmp_path), env).read_bytes() == WEIGHTS
    listed = await registry.list_models(model_of(provider="embedded", model="x"), env)
    assert listed == ["geckos/Tiny-GGUF:Q4_K_M", files.DEFAULT_MODEL]

    await download.run(ignore)
    assert stand_in.starts == [0, MIB]


async def test_a_model_in_parts_comes_whole_and_loads_from_its_first(env, tmp_path):
    await (await hub.plan("geckos/Tiny-GGUF:Q8_0", env)).run(ignore)
    first = files.model_file("geckos/Tiny-GGUF:Q8_0", Home(tmp_path), env)
    assert (first.read_bytes(), len([*first.parent.iterdir()])) == (b"GGUF1", 2)


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["Tiny-Q6_K-00001-of-00002", "Tiny-Q6_K", "Tiny-Q6_K-00002-of-00002"], ["Tiny-Q6_K"]),
        (["mtp-T-Q6_K", "T-mtp-Q6_K", "eagle3-Q6_K", "Tiny-Chat-MTP-Q6_K"], ["Tiny-Chat-MTP-Q6_K"]),
        (
            ["T-Q6_K-00001-of-00003", "split/T-Q6_K-00001-of-00002", "split/T-Q6_K-00002-of-00002"],
            ["T-Q6_K-00001-of-00002", "T-Q6_K-00002-of-00002"],
        ),
    ],
)
async def test_one_copy_of_the_real_model_is_downloaded(stand_in, env, names, chosen):
    stand_in.repos["geckos/Copies"] = {f"{name}.gguf": b"GGUF" for name in names}
    download = await hub.plan("geckos/Copies:Q6_K", env)
    assert [file.name for file in download.files] == [f"{name}.gguf" for name in chosen]


async def test_a_damaged_download_is_not_kept(stand_in, env):
    stand_in.damage = True
    download = await hub.plan(NAME, env)
    with pytest.raises(UserError, match="damaged"):
        await download.run(ignore)
    assert download.done == 0


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("geckos/Tiny-GGUF:Q3", "Choose one of: Q4_K_M, Q8_0"),
        ("geckos/Other:Q8_0", "no open model geckos/Other"),
        ("../../etc:Q8_0", "not a model on the hub"),
    ],
)
async def test_a_wrong_hub_name_says_what_there_is(env, name, said):
    with pytest.raises(UserError, match=said):
        await hub.plan(name, env)
