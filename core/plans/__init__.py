"""What an architect gets: the building's measurements, and a floor plan of each storey."""
