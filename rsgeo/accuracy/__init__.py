"""How good a map is: samples to check it with, accuracy figures and the report."""

from rsgeo.accuracy.assessing import assess
from rsgeo.accuracy.assessment import Assessment, ClassAccuracy
from rsgeo.accuracy.detection import ObjectAssessment
from rsgeo.accuracy.sampling import Sample, sample

__all__ = ["Assessment", "ClassAccuracy", "ObjectAssessment", "Sample", "assess", "sample"]
