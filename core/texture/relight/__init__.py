"""Relight: take the furniture's shadows out of each orthophoto."""
