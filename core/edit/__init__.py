"""An artist's changes to a finished result, and redoing only what they touch."""
