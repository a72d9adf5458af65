"""Arrays in, arrays out. Nothing here imports bpy or torch."""
