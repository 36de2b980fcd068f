"""From probabilities to edges, patches and outlines."""
