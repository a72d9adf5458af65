"""`--debug FOLDER`: what each stage made of each object and surface, and one page that links it all."""
