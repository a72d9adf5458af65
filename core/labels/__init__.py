"""The objects in a scan, and which of them go."""
