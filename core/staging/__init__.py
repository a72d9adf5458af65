"""Put generated furniture and its shadows into an empty capture, which is then the ground truth."""
