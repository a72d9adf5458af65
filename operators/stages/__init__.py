"""The stages, on Blender data."""
