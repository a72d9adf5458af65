"""The side of the ML backend that Blender runs: where models are, and the process that runs them. No torch."""
