"""The cores of two source papers: their cost beside the published one, and what breaks them."""
