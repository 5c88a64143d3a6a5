"""A small file that asks for vast memory is refused, in a process with 1 GB of it."""

import gzip
import zlib

import pyarrow as pa
import pytest
from test_format_tables import create
from test_limits import MIB, refusal

LONG, LIST, STRUCT, DECIMAL = 4, 10, 12, 14
DATA, LENGTH = 1, 2
CODECS = {"zlib": 1, "zstd": 5}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Protocol Buffers, of pairs of a field's number and an integer or bytes."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def stored(plain):
    return (len(plain) * 2 + 1).to_bytes(3, "little") + plain


@pytest.fixture(scope="module", params=CODECS)
def bomb(request):
    """The codec's number, and a chunk of 1,200 MiB of zeros."""
    if request.param == "zstd":
        packed = pa.compress(bytes(4 * MIB), "zstd", asbytes=True) * 300
    else:
        encoder = zlib.compressobj(wbits=-15)
        block = encoder.compress(bytes(4 * MIB)) + encoder.flush(zlib.Z_FULL_FLUSH)
        packed = block * 300 + encoder.flush()
    return CODECS[request.param], (len(packed) * 2).to_bytes(3, "little") + packed


def orc_file(codec, types, streams, footer=None):
    """One row of the column `v`. `streams` are of that column, by kind."""
    data = b"".join(streams.values())
    listed = [(1, message((1, kind), (2, 1), (3, len(part)))) for kind, part in streams.items()]
    encodings = [(2, message((1, 2)))] * (len(types) + 1)
    stripe_footer = stored(message(*listed, *encodings))
    stripe = message((1, 3), (2, 0), (3, len(data)), (4, len(stripe_footer)), (5, 1))
    root = message((1, STRUCT), (2, 1), (3, b"v"))
    footer = footer or stored(message((3, stripe), *[(4, kind) for kind in [root, *types]], (6, 1)))
    script = message((1, len(footer)), (2, codec), (3, 256 << 10), (5, 0), (8000, b"ORC"))
    return b"ORC" + data + stripe_footer + footer + script + bytes([len(script)])


NUMBER = [message((1, LONG))]
NUMBERS = [message((1, LIST), (2, 2)), message((1, LONG))]


def thrice(number):
    """A run of the unsigned number."""
    return stored(b"\x38" + number.to_bytes(8))


def test_the_sound_file_is_read(paimon):
    data = create(paimon, "v ARRAY<BIGINT>", "orc")
    (data / "a.orc").write_bytes(orc_file(1, NUMBERS, {LENGTH: thrice(0)}))
    assert paimon.rows("SELECT * FROM t") == [([],)]


@pytest.mark.parametrize("place", ["flat", "decimal", "nested", "footer"])
def test_an_orc_chunk(paimon, bomb, place):
    codec, chunk = bomb
    kind, parts = {
        "flat": ("BIGINT", [NUMBER, {DATA: chunk}]),
        "decimal": ("DECIMAL(9, 2)", [[message((1, DECIMAL), (5, 9), (6, 2))], {DATA: chunk}]),
        "nested": ("ARRAY<BIGINT>", [NUMBERS, {LENGTH: chunk}]),
        "footer": ("BIGINT", [NUMBER, {}, chunk]),
    }[place]
    (create(paimon, f"v {kind}", "orc") / "a.orc").write_bytes(orc_file(codec, *parts))
    error = refusal(paimon, "SELECT * FROM t")
    assert "a.orc" in error and ("larger than the format" in error or "too small" in error), error


@pytest.mark.parametrize(
    ("types", "length", "fault"),
    [(NUMBERS, 1 << 40, "lengths exceed"), ([message((1, LIST), (2, 1))], 0, "types")],
)
def test_an_orc_length_or_type(paimon, types, length, fault):
    data = create(paimon, "v ARRAY<BIGINT>", "orc")
    (data / "a.orc").write_bytes(orc_file(1, types, {LENGTH: thrice(length)}))
    assert fault in refusal(paimon, "SELECT * FROM t")


@pytest.mark.parametrize(("form", "start"), [("csv", b""), ("json", b'{"v":"')])
def test_an_endless_row_of_text(paimon, form, start):
    endless = gzip.compress(start) + gzip.compress(b"x" * 4 * MIB) * 500
    (create(paimon, "v STRING", form) / f"a.{form}.gz").write_bytes(endless)
    assert "limit of 256 MiB" in refusal(paimon, "SELECT * FROM t")
