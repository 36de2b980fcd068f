"""What publishers do, as data in `catalog`, and how bands, clouds and dates are told from it."""
