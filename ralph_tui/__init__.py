"""A terminal dashboard that runs a Ralph loop. Every module is internal: see docs/stability.md."""

__version__ = "0.2.0"
