"""Which pixels of each panorama show what is removed."""
