"""Uplinks as they reach a PC: from a serial port, or in a file from a LoRaWAN server."""

import base64
import io
import json
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain
from typing import Any, NamedTuple

from aar.errors import DataError
from aar_host.link import DeviceFault, Link
from aar_host.link.frames import FrameKind

UNNAMED = "collar"

_CHUNK_CHARACTERS = 1 << 20
_BETWEEN_MESSAGES = re.compile(r"[\s,\[\]]*")
_CUT_TOKEN = re.compile(r"[\w.+\\-]*\s*")


class Packet(NamedTuple):
    payload: bytes
    collar: str | None = None
    received: int = 0  # seconds from 1970 in UTC; 0 if the time is not known


@dataclass
class UplinkLog:
    packets: list[Packet] = field(default_factory=list)
    cut: bool = False  # whether its last message was only half written


class _CutShort(Exception):
    pass


def listen(link: Link, collar: str = UNNAMED, seconds: float | None = None) -> Iterator[Packet | DeviceFault]:
    """A collar restarts after a fault, so a fault does not end this."""
    started = time.monotonic()
    while seconds is None or time.monotonic() < started + seconds:
        for frame in link.receive():
            if frame.kind == FrameKind.UPLINK:
                yield Packet(frame.body, collar, int(time.time()))
            elif frame.kind == FrameKind.FAULT:
                yield DeviceFault(frame.body)


def read_uplinks(stream: io.BufferedReader, collar: str | None = None) -> UplinkLog:
    """A payload in hex on each line; or JSON messages of The Things Stack or ChirpStack, in a row or in a list.

    Messages come back in order of time. Those with no payload, such as joins, are passed over.
    """
    text, log = io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), errors="replace"), UplinkLog()
    first = text.read(_CHUNK_CHARACTERS)
    try:
        if first.lstrip().startswith(("{", "[")):
            for number, message in enumerate(_messages(first, text), 1):
                log.packets += filter(None, [_server_packet(message, number, collar)])
        else:
            for payload in _hex_payloads(chain(io.StringIO(first + text.readline()), text)):
                log.packets.append(Packet(payload, collar))
    except _CutShort:
        if not log.packets:
            raise DataError("it is cut short in its first uplink") from None
        log.cut = True
    if all(packet.received for packet in log.packets):
        log.packets.sort(key=lambda packet: packet.received)
    return log


def _hex_payloads(lines: Iterable[str]) -> Iterator[bytes]:
    filled = ((number, line.strip().lower()) for number, line in enumerate(lines, 1) if line.strip())
    for number, line in filled:
        try:
            yield bytes.fromhex(line.removeprefix("0x"))
        except ValueError as error:
            if re.fullmatch("(0x)?[0-9a-f ]+", line) and next(filled, None) is None:
                raise _CutShort from error
            raise DataError(f"line {number:,} is neither a payload in hex nor JSON: {line[:40]!r}") from error


def _messages(text: str, rest: io.TextIOWrapper) -> Iterator[Any]:
    """Only a chunk is held at a time. The brackets and commas of a list are passed over, so a cut one reads too."""
    decoder, position, lines_before = json.JSONDecoder(), 0, 0
    while True:
        position = _BETWEEN_MESSAGES.match(text, position).end()  # type: ignore[union-attr]
        try:
            message, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            if not (error.msg.startswith("Unterminated string") or _CUT_TOKEN.fullmatch(text, error.pos)):
                raise DataError(f"the JSON is damaged in line {lines_before + error.lineno:,}: {error.msg}") from error
            if not (more := rest.read(max(_CHUNK_CHARACTERS, len(text) - position))):
                if position < len(text):
                    raise _CutShort from error
                return
            lines_before += text.count("\n", 0, position)
            text, position = text[position:] + more, 0
        except RecursionError as error:
            raise DataError("the JSON is nested too deeply to be a server's") from error
        else:
            yield message


def _server_packet(message: Any, number: int, collar: str | None) -> Packet | None:
    try:
        if "name" in message and message["name"] != "as.up.data.forward":  # another event in The Things Stack's console
            return None
        if "deviceInfo" in message:  # ChirpStack
            name = message["deviceInfo"].get("deviceName") or message["deviceInfo"].get("devEui")
            encoded, stamp = message.get("data"), message.get("time")
        else:  # its storage API wraps a message in "result", and its console in "data"
            message = message.get("result") or message.get("data") or message
            name, stamp = message["end_device_ids"].get("device_id"), message.get("received_at")
            encoded = message.get("uplink_message", {}).get("frm_payload")
        received = _parse_time(stamp) if stamp else 0
        name = str(name) if name else collar
        return Packet(base64.b64decode(encoded, validate=True), name, received) if encoded else None
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise DataError(f"message {number:,} is not from The Things Stack or ChirpStack 4 ({error!r})") from error


def _parse_time(stamp: str) -> int:
    """ISO 8601; UTC unless it says otherwise."""
    parsed = datetime.fromisoformat(stamp)
    if not 1970 < parsed.year < 2100:
        raise ValueError(f"the year {parsed.year} cannot be right")
    return int((parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp())
