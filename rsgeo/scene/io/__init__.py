"""The formats that images come in, each read as a `Delivery` of rasters."""
