"""Meshes, rays, planes and free space."""
