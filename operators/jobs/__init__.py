"""Run stages, and resume them."""
