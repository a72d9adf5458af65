"""Filters, morphology, colour and harmonic fill, on plain arrays."""
