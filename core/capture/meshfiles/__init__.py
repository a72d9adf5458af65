"""What must be done to a mesh file before Blender reads it.

Blender holds vertices as float32, whose step is half a metre at map coordinates. It reads a file that was cut short
without a word, and follows a mesh's references to anywhere on the disk.
"""
