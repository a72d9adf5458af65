"""Segmentation, diffusion, upscaling and training. It runs in a process of its own, never in Blender."""
