"""What an interactive program, such as the QGIS dock, does with a `Mapper` between one click and the next."""
