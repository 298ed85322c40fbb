"""Sends windows to a device, holds its answers to the reference, and reports what they cost."""

from aar_host.bench.run import BenchStopped, answers, bench

__all__ = ["BenchStopped", "answers", "bench"]
