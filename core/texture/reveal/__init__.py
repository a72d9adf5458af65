"""Reveal: an orthophoto of each surface, from every real pixel that saw it."""
