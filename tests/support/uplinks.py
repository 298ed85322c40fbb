"""Uplinks as a collar of version 1 sent them. `UplinkLayout.encode` gives today's."""

import io

from aar_export.uplink import UplinkKind, pack
from aar_host.collar.packets import read_uplinks


def payload(layout, sequence=0, boot=1, *, counts=None, lost=0, labels=None, kind=None):
    """A budget, labels, or with `kind` just a header."""
    body = []
    if counts is not None:
        kind, body = UplinkKind.BUDGET, [(count, layout.first_count_bits) for count in (lost, *counts)]
    elif labels is not None:
        codes = [(-1 if label is None else label, layout.first_label_bits) for label in labels]
        kind, body = UplinkKind.LABELS, [(len(labels), 8), *codes]
    return pack([(1, 3), (kind, 2), (layout.tag, 7), (boot, 8), (sequence, 12), *body])


def read(contents, collar=None):
    return read_uplinks(io.BufferedReader(io.BytesIO(contents)), collar)
