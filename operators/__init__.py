"""The stages, as Blender operators on ordinary Blender data."""
