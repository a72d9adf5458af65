"""Operator classes. Their work is done in stages/, scene/ and jobs/."""
