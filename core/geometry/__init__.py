"""Meshes, rays, planes, and the simplified defurnished mesh (SDM)."""
