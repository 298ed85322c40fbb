"""Moved; goes once its last importers have changed."""

from aar_host.link.frames import *  # noqa: F403
