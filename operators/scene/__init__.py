"""Access to Blender's data."""
