"""Data sets and recipes for fine-tuning: all of training that needs no torch."""
