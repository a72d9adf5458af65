"""What Blender shows: the panel, its settings and the command line."""
