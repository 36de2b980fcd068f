import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.features import rasterize

CRS, TRANSFORM, SHAPE = "EPSG:32632", Affine(0.5, 0, 500_000, 0, -0.5, 5_600_000), (320, 480)


@pytest.fixture(scope="session")
def village(tmp_path_factory):
    """Roofs on grass, and their true outlines. The first four are two pairs that share a wall."""
    rng = np.random.default_rng(0)
    roofs = [shapely.box(x, y, x + 26, y + 26) for y in (30, 150) for x in (30, 56)]
    for x in range(130, 460, 62):
        for y in range(45, 300, 75):
            roofs.append(
                shapely.affinity.rotate(shapely.box(x - 16, y - 11, x + 16, y + 11), rng.uniform(0, 180))
            )
    numbers = rasterize(zip(roofs, range(1, len(roofs) + 1), strict=True), SHAPE)
    colours = np.array(
        [(70, 115, 60), *[(215, 90, 60), (150, 60, 50)] * 2, *rng.normal((185, 75, 55), 10, (len(roofs), 3))]
    )
    pixels = (colours[numbers] + rng.normal(0, 5, (*SHAPE, 3))).clip(1, 255).astype(np.uint8)
    path = tmp_path_factory.mktemp("village") / "village.tif"
    with rasterio.open(path, "w", "GTiff", *SHAPE[::-1], 3, CRS, TRANSFORM, "uint8") as file:
        file.write(np.moveaxis(pixels, 2, 0))
    outlines = gpd.GeoSeries(roofs, crs=CRS).affine_transform(TRANSFORM.to_shapely())
    return path, gpd.GeoDataFrame({"class": "house"}, outlines.index, geometry=outlines)
