"""The constants of kernels/aar_svm.c."""

import numpy as np

from aar.graph.heads import Svm
from aar_export.c.source import CSource, HeadCall

_BLOCK = 8  # points


def lower_svm(head: Svm, source: CSource) -> HeadCall:
    count, length = head.points.shape
    padded = np.pad(head.points, [(0, -count % _BLOCK), (0, 0)])
    source.use("aar_svm")
    params = source.struct(
        "aar_svm_params",
        "svm",
        length=length,
        count=count,
        decisions=len(head.biases),
        classes=head.classes,
        multi_label=head.multi_label,
        factor=head.factor,
        points=padded.reshape(-1, _BLOCK, length).transpose(0, 2, 1),
        weights=head.weights,
        biases=head.biases,
        votes=head.votes,
    )
    return HeadCall("aar_svm", params, 4 * (len(head.biases) + head.classes))
