"""Uplinks as a collar would send them."""

from aar_export.uplink import HEADER_FIELDS, VERSION, UplinkKind


def payload(layout, sequence=0, boot=1, *, counts=None, lost=0, labels=None, kind=None):
    """A budget, labels, or with `kind` just a header."""
    body = []
    if counts is not None:
        kind, body = UplinkKind.BUDGET, [(count, layout.count_bits) for count in (lost, *counts)]
    elif labels is not None:
        kind, body = (
            UplinkKind.LABELS,
            [(len(labels), 8), *((-1 if x is None else x, layout.label_bits) for x in labels)],
        )
    header = zip((VERSION, kind, layout.tag, boot, sequence), HEADER_FIELDS.values(), strict=True)
    bits = "".join(f"{value % (1 << width):0{width}b}" for value, width in (*header, *body))
    return int(bits + "0" * (-len(bits) % 8), 2).to_bytes((len(bits) + 7) // 8, "big")
