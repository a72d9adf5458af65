"""What the models saw, and the table of classes."""
