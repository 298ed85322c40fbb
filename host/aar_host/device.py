"""Moved; goes once its last importers have changed."""

from aar_host.bench.device import *  # noqa: F403
