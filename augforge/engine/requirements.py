"""What a cluster's nodes must have to run some steps or checks."""

from collections.abc import Sequence

import cloudpickle

from augforge.code_digest import module_digest, version_of
from augforge.data.records import Source
from augforge.execution.nodes import Requirements
from augforge.interfaces.registry import LOCAL
from augforge.recipe.steps import Step

LIBRARIES = ("augforge", "numpy", "opencv-python-headless", "pillow", "pyarrow")  # which decide a shard's bytes


def requirements_of(steps: Sequence[Step], sources: Sequence[Source] = ()) -> Requirements:
    versions = {name: version_of(name) for name in LIBRARIES}
    versions |= {name: each for step in steps for name, each in step.versions().items() if each != LOCAL}
    plugins = {
        each.name: (cloudpickle.dumps(each.plugin), None if each.distribution[1] == LOCAL else each.code)
        for step in steps
        for each in step.with_detectors()
    }
    splits = [records for source in sources for records in source.splits.values()]
    readable = [record.path for records in splits for record in (records[0], records[-1])]
    return Requirements(versions, module_digest("augforge.plugin"), plugins, readable)
