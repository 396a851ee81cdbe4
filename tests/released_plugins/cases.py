# test_plugins.py
from fog import Fog
from shift import Shift

from augforge.testing import conformance

TestFog = conformance(Fog, {"density": 0.7})
TestShift = conformance(Shift)
