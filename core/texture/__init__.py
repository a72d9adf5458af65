"""Reveal, relight and fill the building once, then draw it into each picture."""
