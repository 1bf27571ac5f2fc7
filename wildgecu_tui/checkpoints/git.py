"""A bare repository of our own, which keeps, compares and merges the contents of files.

Git is handed bytes, and is never told where the working folder is. So it cannot touch a repository there,
or run its hooks or filters.
"""

import asyncio
import hashlib
import io
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from wildgecu_tui.access.environment import system_program
from wildgecu_tui.access.spawn import piped
from wildgecu_tui.errors import UserError
from wildgecu_tui.text import one_line

Pair = tuple[str, str]  # the blobs before and after; an empty name is no content

_PATCH_HEAD = re.compile(rb"^diff --git a/(\d+) ", re.MULTILINE)


def blob_name(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def find_git() -> str:
    if program := system_program("git"):
        return program
    raise UserError("git is not installed.")


class Git:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._objects = folder / "objects"

    async def create(self) -> None:
        if not self._objects.is_dir():
            self.folder.mkdir(parents=True, exist_ok=True)
            await self._run("init", "--bare", "--quiet", "--template=")

    async def add(self, contents: Sequence[bytes]) -> None:
        stream = b"".join(b"blob\ndata %d\n%b\n" % (len(content), content) for content in contents)
        options = ("-c", "fastimport.unpackLimit=0", "-c", "pack.compression=1")
        await self._run(*options, "fast-import", "--quiet", "--depth=0", given=stream)

    async def read(self, blobs: Sequence[str]) -> list[bytes]:
        output = io.BytesIO(await self._run("cat-file", "--batch", given=_lines(blobs)))
        contents = []
        for _ in blobs:
            size = output.readline().split()[-1]
            if not size.isdigit():
                raise self._damaged()
            contents.append(output.read(int(size) + 1)[:-1])
        return contents

    async def check(self, blobs: Collection[str]) -> None:
        """Raise unless all the blobs are in the store, so that no undo stops halfway for lack of one."""
        if blobs and b"missing" in await self._run("cat-file", "--batch-check", given=_lines(blobs)):
            raise self._damaged()

    async def count_lines(self, pairs: Sequence[Pair]) -> list[tuple[int, int] | None]:
        """For each pair, the lines added and removed, or None where it is not text."""
        counts: list[tuple[int, int] | None] = [(0, 0)] * len(pairs)
        for line in (await self._compare(pairs, "--numstat")).splitlines():
            added, removed, index = line.split()
            counts[int(index)] = None if added == b"-" else (int(added), int(removed))
        return counts

    async def hunks(self, pairs: Sequence[Pair]) -> list[bytes]:
        """For each pair, a unified diff from its first `@@` on."""
        found = [b""] * len(pairs)
        parts = _PATCH_HEAD.split(await self._compare(pairs, "--patch"))
        for index, patch in zip(parts[1::2], parts[2::2], strict=True):
            found[int(index)] = b"".join(patch.partition(b"\n@@")[1:])[1:]
        return found

    async def merge(self, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
        """Both sides' changes to `base`, or None where they conflict or are not text."""
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            files = {f"{scratch}/{n}": content for n, content in enumerate((ours, base, theirs))}
            for name, content in files.items():
                await asyncio.to_thread(Path(name).write_bytes, content)
            try:
                return await self._run("merge-file", "--stdout", *files)
            except UserError:
                return None

    def packs(self) -> list[Path]:
        """The pack files. Each `add` makes one, and many make git slow."""
        return list(self._objects.glob("pack/*.pack"))

    async def keep_only(self, blobs: Iterable[str]) -> None:
        """Put these in one pack, and delete all else."""
        held = await self._run("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
        present = set(held.decode().split()).intersection(blobs)  # the user may have deleted the store once
        packing = ("pack-objects", "--quiet", "--window=0", "objects/pack/pack")
        kept = (await self._run(*packing, given=_lines(present))).decode().strip()

        def delete_the_rest() -> None:
            for file in self._objects.glob("pack/*"):
                if file.stem != f"pack-{kept}":
                    file.unlink()
            for loose in self._objects.glob("??"):
                shutil.rmtree(loose)

        await asyncio.to_thread(delete_the_rest)

    async def _compare(self, pairs: Sequence[Pair], form: str) -> bytes:
        """Diff many pairs in one go. Each becomes a file, named by its index, in two temporary trees."""

        def tree(side: int) -> Iterator[str]:
            yield from (f"100644 blob {pair[side]}\t{n}" for n, pair in enumerate(pairs) if pair[side])
            yield ""

        if not any(before != after for before, after in pairs):
            return b""
        try:
            trees = await self._run("mktree", "--batch", given=_lines([*tree(0), *tree(1)]))
        except UserError as error:
            raise self._damaged() from error
        return await self._run("diff-tree", "--histogram", form, *trees.decode().split())

    def _damaged(self) -> UserError:
        return UserError(f"The checkpoint is damaged: {self.folder} has lost a file.")

    async def _run(self, *arguments: str, given: bytes = b"") -> bytes:
        if not self.folder.is_dir():
            raise self._damaged()
        env = {"GIT_DIR": str(self.folder), "GIT_CONFIG_NOSYSTEM": "1", "GIT_DEFAULT_HASH": "sha1"}
        with tempfile.TemporaryFile() as errors:
            async with piped([find_git(), *arguments], env=env, folder=self.folder, errors=errors) as git:
                # An empty input would be left open by `communicate`.
                assert git.stdin
                git.stdin.write(given)
                git.stdin.close()
                output, _ = await git.communicate()
            if git.returncode:
                errors.seek(0)
                raise UserError(f"git failed ({one_line(errors.read().decode(errors='replace'), 200)}).")
        return output


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
