"""The two fills that ask the ML backend to paint."""
