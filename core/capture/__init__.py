"""What a capture is, and how it is read and checked."""
