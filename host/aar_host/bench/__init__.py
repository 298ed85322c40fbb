"""Sends windows to a device, holds its answers to the reference, and reports what they cost."""

from aar_host.bench.run import BenchStopped, answers, bench
from aar_host.bench.shipped import check_image

__all__ = ["BenchStopped", "answers", "bench", "check_image"]
