import os
import sys

import pytest

from tests.commands import run


@pytest.mark.skipif(sys.platform != "linux", reason="needs taskset")
def test_only_the_cores_that_were_granted_are_counted():
    count = "from savipp_core.machine import usable_cores; print(usable_cores())"
    assert run("taskset", "-c", min(os.sched_getaffinity(0)), sys.executable, "-c", count) == "1\n"
