"""Whatever an archive holds, it is unpacked exactly or refused with nothing written."""

import gzip
import random
import tarfile

import pytest

from tests.support.files import forged, member, names_in
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import archive as archives
from wildgecu_tui.home.archive import Archive, ArchiveLimits, Manifest, pack

FILES = {"SOUL.md": b"A soul.\n" * 90, "skills/é/" + "long" * 40: bytes(range(256)), "empty": b""}


def packed(file, files=FILES):
    pack(file, Manifest("agent", "scout"), lambda packer: [packer.add(*each) for each in files.items()])
    return file


def unpacked(file, folder):
    archive = Archive(file, "agent")
    folder.mkdir(parents=True)
    archive.unpack(folder)
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ([member("../out")], "outside its folder"),
        ([member("a/../../out")], "outside its folder"),
        ([member("..\\out")], "outside its folder"),
        ([member("/nowhere/out")], "outside its folder"),
        ([member("a", b"", type=tarfile.SYMTYPE, linkname="..")], "a link or a device"),
        ([member("a", b"", type=tarfile.LNKTYPE, linkname="../out")], "a link or a device"),
        ([member("a", b"", type=tarfile.FIFOTYPE)], "a link or a device"),
        ([member("a"), member("./a")], "holds a twice"),
        ([member("a"), member("a/b")], "inside a file"),
        ([member("a" * 300)], "too long"),
        ([member("a", pax_headers={"comment": "1" * 100_000})], "damaged"),
        ([member("a", pax_headers={"mtime": "nan"})], "damaged"),
        ([member("a", pax_headers={"size": "-1024"})], "too large|damaged"),
        ([member("a", pax_headers={"size": str(2**50)})], "too large"),
    ],
)
def test_a_hostile_archive_is_refused_before_anything_is_written(tmp_path, members, reason):
    with pytest.raises(UserError, match=reason):
        Archive(forged(tmp_path / "a.tgz", *members), "agent")
    assert names_in(tmp_path) == ["a.tgz"]


def test_the_wrong_kind_of_file_is_named(tmp_path):
    for manifest, reason in (({"kind": "backup"}, "wildgecu restore"), ({"format": 2}, "newer WildGecu")):
        with pytest.raises(UserError, match=reason):
            Archive(forged(tmp_path / "a.tgz", **manifest), "agent")
    for file, reason in ((tmp_path / "none", "no such file"), (tmp_path, "not a file")):
        with pytest.raises(UserError, match=reason):
            Archive(file, "agent")


def test_a_bomb_is_refused_but_our_own_zeros_come_back(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "_FREE_BYTES", 2**18)
    zeros = bytes(2**22)
    with pytest.raises(UserError, match="too large"):
        Archive(forged(tmp_path / "bomb", member("a", zeros)), "agent")
    assert unpacked(packed(tmp_path / "own", {"a": zeros}), tmp_path / "out") == {"a": zeros}


def test_what_could_not_be_unpacked_is_not_packed(tmp_path, monkeypatch):
    file = packed(tmp_path / "a")
    monkeypatch.setitem(archives.LIMITS, "agent", ArchiveLimits(2**20, 3))
    for attempt in (lambda: Archive(file, "agent"), lambda: packed(tmp_path / "b")):
        with pytest.raises(UserError, match="too large"):
            attempt()
    assert names_in(tmp_path) == ["a"]


def test_only_an_archive_of_the_same_kind_is_replaced(tmp_path):
    assert unpacked(packed(packed(tmp_path / "a"), {"b": b"new"}), tmp_path / "out") == {"b": b"new"}
    (notes := tmp_path / "notes").write_text("mine")
    with pytest.raises(UserError, match="something else has this name"):
        packed(notes)
    assert notes.read_text() == "mine"


def mutated(data, chance):
    data, at = bytearray(data), chance.randrange(len(data))
    match chance.randrange(4):
        case 0:
            data[at] ^= 1 << chance.randrange(8)
        case 1:
            del data[at:]
        case 2:
            del data[at : at + chance.randint(1, 600)]
        case 3:
            data[at:at] = chance.randbytes(chance.randint(1, 600))
    return bytes(data)


def test_seeded_damage_is_refused_or_harmless(tmp_path):
    sound, chance, refused = packed(tmp_path / "a").read_bytes(), random.Random(17), 0
    for number in range(400):
        (file := tmp_path / "damaged").write_bytes(mutated(sound, chance))
        try:
            assert unpacked(file, tmp_path / str(number)) == FILES
        except UserError:
            refused += 1
            assert not (tmp_path / str(number)).exists()
    assert refused > 350


def test_seeded_headers_with_true_checksums_never_escape_or_crash(tmp_path):
    sound, chance, outcomes = gzip.decompress(packed(tmp_path / "a").read_bytes()), random.Random(18), set()
    headers = [at for at in range(0, len(sound), 512) if sound[at + 257 : at + 262] == b"ustar"]
    words = [
        b"../",
        b"/",
        b"\0",
        b"\xff" * 12,
        b"\x80" + b"\x7f" * 11,
        b"7" * 11,
        *(bytes([c]) for c in b"125gxLKS"),
    ]
    for number in range(600):
        data, at, word = bytearray(sound), chance.choice(headers), chance.choice(words)
        place = at + chance.choice([0, 100, 124, 136, 156, 157, 345, 512 + chance.randrange(40)])
        data[place : place + len(word)] = word
        data[at + 148 : at + 156] = b" " * 8
        data[at + 148 : at + 156] = b"%06o\0 " % sum(data[at : at + 512])
        (file := tmp_path / "forged").write_bytes(gzip.compress(data, 1))
        try:
            outcomes.add(bool(unpacked(file, tmp_path / str(number) / "in")))
            assert names_in(tmp_path / str(number)) == ["in"]
        except UserError:
            outcomes.add("refused")
            assert not (tmp_path / str(number)).exists()
    assert outcomes == {True, "refused"}
