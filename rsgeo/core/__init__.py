"""What every stage shares: the grid, the legend, errors, and files that appear whole."""
