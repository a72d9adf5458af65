"""Show the segmenter the crops that matter, and weigh what it sees against the geometry."""
