"""Uplinks as they reach a PC: from a serial port, or in a file from a LoRaWAN server."""

import base64
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from aar.errors import DataError
from aar_host.link import DeviceFault, Link
from aar_host.link.frames import FrameKind

UNNAMED = "collar"


@dataclass(frozen=True)
class Packet:
    payload: bytes
    collar: str = UNNAMED
    received: datetime | None = None  # UTC, in whole seconds


def listen(link: Link, collar: str = UNNAMED, seconds: float | None = None) -> Iterator[Packet | DeviceFault]:
    """A collar restarts after a fault, so a fault does not end this."""
    started = time.monotonic()
    while seconds is None or time.monotonic() < started + seconds:
        for frame in link.receive():
            if frame.kind == FrameKind.UPLINK:
                yield Packet(frame.body, collar, datetime.now(UTC).replace(microsecond=0))
            elif frame.kind == FrameKind.FAULT:
                yield DeviceFault(frame.body)


def read_packets(contents: bytes, collar: str = UNNAMED) -> list[Packet]:
    """A payload in hex on each line; or JSON messages of The Things Stack or ChirpStack, in a row or in a list.

    Messages come back in order of time. Those with no payload, such as joins, are passed over.
    """
    text = contents.decode(json.detect_encoding(contents), errors="replace").strip()
    if not text.startswith(("{", "[")):
        return [_hex_packet(line, number, collar) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    messages = enumerate(_messages(text), 1)
    packets = [packet for number, message in messages if (packet := _server_packet(message, number, collar))]
    if all(packet.received for packet in packets):
        packets.sort(key=lambda packet: packet.received or 0)
    return packets


def _hex_packet(line: str, number: int, collar: str) -> Packet:
    try:
        return Packet(bytes.fromhex(line.strip().lower().removeprefix("0x")), collar)
    except ValueError as error:
        raise DataError(f"line {number:,} is neither a payload in hex nor JSON: {line[:40]!r}") from error


def _messages(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while position < len(text):
        try:
            value, position = decoder.raw_decode(text, position)
        except (json.JSONDecodeError, RecursionError) as error:
            raise DataError(f"the JSON is damaged or cut short: {error}") from error
        yield from value if isinstance(value, list) else [value]
        while text[position : position + 1].isspace():
            position += 1


def _server_packet(message: Any, number: int, collar: str) -> Packet | None:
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
        received = parse_time(stamp) if stamp else None
        return Packet(base64.b64decode(encoded, validate=True), str(name or collar), received) if encoded else None
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise DataError(f"message {number:,} is not from The Things Stack or ChirpStack 4 ({error!r})") from error


def parse_time(stamp: str) -> datetime:
    """ISO 8601; UTC unless it says otherwise."""
    parsed = datetime.fromisoformat(stamp)
    return parsed.replace(tzinfo=parsed.tzinfo or UTC, microsecond=0).astimezone(UTC)
