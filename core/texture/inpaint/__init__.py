"""Fill: rebuild what is hidden or spoiled."""
