"""Batches and farms: what is to be made, what it is made from, and the job that a scheduler runs."""
