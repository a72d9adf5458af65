"""What a camera shows of a mesh: G-buffers, perspective crops and orthophotos."""
