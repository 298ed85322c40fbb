from aar.clocks import DAY, Clock

__all__ = ["DAY", "Clock"]
