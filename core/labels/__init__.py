"""Which faces and pixels are furniture."""
