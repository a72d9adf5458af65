"""Defurnish: a furnished scan in, the empty building out.

This folder is both the Blender extension and the Python package. It imports nothing until it is
registered, so that `defurnish.core` works without Blender.
"""

__version__ = "0.1.0"


def register() -> None:
    from .addon import registry

    registry.register()


def unregister() -> None:
    from .addon import registry

    registry.unregister()
