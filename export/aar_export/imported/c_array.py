"""Finds a .tflite file that was printed as a C array, as `xxd -i` does for Arduino projects."""

import re

from aar.errors import ModelError

SUFFIXES = (".h", ".hh", ".hpp", ".c", ".cc", ".cpp", ".cxx", ".ino", ".inc")
IDENTIFIER = b"TFL3"  # bytes 4 to 7 of every .tflite file

_COMMENTS = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_NUMBERS = re.compile(r"\{([-0-9a-fA-FxXuU,\s]*+)(\}?)")


def tflite_in(text: str) -> bytes:
    found = []
    for numbers, closed in _NUMBERS.findall(_COMMENTS.sub(" ", text)):
        words = numbers.replace(",", " ").split()
        if _bytes(words[4:8]) == IDENTIFIER:
            if not closed or (content := _bytes(words)) is None:
                raise ModelError("its array is cut short, or holds something that is not a byte")
            found.append(content)
    if len(found) > 1:
        raise ModelError(f"it holds {len(found)} models; keep one in the file")
    if not found:
        raise ModelError(
            "it holds no array of a .tflite file's bytes. Name the file that has the numbers, not one that only "
            "declares them; from Edge Impulse, export without the EON compiler"
        )
    return found[0]


def _bytes(words: list[str]) -> bytes | None:
    try:
        values = [int(word.rstrip("uU"), 0) for word in words]
        return bytes(value + 256 if -128 <= value < 0 else value for value in values)
    except ValueError:
        return None
