"""Draw the atlas into each panorama."""
