"""The bench application's parser and requests, fuzzed on the PC under ASan and UBSan."""

import random
import struct
import subprocess
import zlib
from pathlib import Path

import pytest

from aar_firmware.project import gather
from aar_host.link.frames import REPLY, Frame, FrameKind, FrameParser
from tests.support.device import export_of, peak_model
from tests.support.firmware_on_pc import compile_on_pc

LONGEST_BODY, WINDOW_BYTES = 260, 600


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    project = gather(export_of(peak_model(), folder), "mps2-an386")
    sources = ["app/main.c", "runtime/frame.c", Path(__file__).with_name("bench_on_pc.c")]
    program = compile_on_pc(project, folder / "pc", sources, "-Wno-pointer-to-int-cast")
    return lambda sent: FrameParser().feed(
        subprocess.run(program, input=sent, stdout=subprocess.PIPE, check=True).stdout
    )


def random_request(draw, sequence):
    length = draw.choice([0, 3, 4, 5, 244, 245, 249, 250, 259, 260, 261, 600, draw.randrange(300)])
    offset = draw.choice([0, 340, 344, 345, 600, 601, 2**31, 2**32 - 1, 2**32 - length])
    filling = draw.choice([draw.randbytes(length), bytes(length), b"\xff" * length])
    body = (struct.pack("<I", offset % 2**32) + filling)[:length]
    return Frame(draw.choice([*FrameKind, FrameKind.LOAD, FrameKind.LOAD, draw.randrange(256)]), sequence, body)


def damaged(draw, encoded):
    at, other = draw.randrange(len(encoded)), draw.randbytes(draw.choice([1, 1, 2, 300]))
    return draw.choice([encoded[:at], encoded[:at] + other + encoded[at:], encoded[:at] + other + encoded[at + 1 :]])


def test_it_answers_exactly_the_sound_requests_among_damaged_ones(device):
    draw = random.Random(0)
    encoded = [random_request(draw, sequence).encode() for sequence in range(30_000)]
    stream = b"".join(damaged(draw, frame) if draw.random() < 0.5 else frame for frame in encoded) + b"\0"
    sound = [f for f in FrameParser().feed(stream) if len(f.body) <= LONGEST_BODY and f.kind < REPLY]
    replies = device(stream)
    assert len(sound) > 5000
    assert [reply.sequence for reply in replies] == [request.sequence for request in sound]
    for request, reply in zip(sound, replies, strict=True):
        if request.kind == FrameKind.LOAD:
            fits = (
                len(request.body) >= 4
                and struct.unpack_from("<I", request.body)[0] + len(request.body) - 4 <= WINDOW_BYTES
            )
            assert reply.kind == (FrameKind.LOAD | REPLY if fits else FrameKind.REFUSED)


def test_noise_gets_no_answer_and_does_not_hide_the_next_request(device):
    noise = random.Random(1).randbytes(2_000_000)
    replies = device(noise + b"\x01" * 100_000 + Frame(FrameKind.HELLO, 7).encode())
    assert [(reply.kind, reply.sequence) for reply in replies] == [(FrameKind.HELLO | REPLY, 7)]


def test_a_repeated_step_is_taken_once_and_a_stale_one_refused(device):
    model = peak_model()
    crc = struct.pack("<I", zlib.crc32(model.hash.encode() + bytes(WINDOW_BYTES + model.state_bytes)))
    first, again, stale = device(b"".join(Frame(FrameKind.STEP, sequence, crc).encode() for sequence in (1, 1, 2)))
    assert (first.kind, again, stale.kind) == (FrameKind.STEP | REPLY, first, FrameKind.REFUSED)


def test_it_runs_only_the_window_and_the_model_that_the_host_means(device):
    crcs = [zlib.crc32(text + bytes(WINDOW_BYTES)) for text in (peak_model().hash.encode(), b"0" * 16)]
    right, wrong = (Frame(FrameKind.RUN, 1, struct.pack("<I", crc)).encode() for crc in crcs)
    replies = device(right + wrong + Frame(FrameKind.LOAD, 2, bytes(4) + b"x").encode() + right)
    assert [reply.kind for reply in replies] == [
        FrameKind.RUN | REPLY,
        FrameKind.REFUSED,
        FrameKind.LOAD | REPLY,
        FrameKind.REFUSED,
    ]
