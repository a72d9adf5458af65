"""A reader for each format of poses: `claims(path)` tells its file from others, and `read` returns `Poses`."""
