import numpy as np
import pandas as pd
import pytest

from wonted.arrays import runs
from wonted.demo.machines import machines, pump

MACHINES = pytest.mark.parametrize("machine", machines(), ids=lambda machine: machine.name)


def test_the_seed_decides_the_data():
    pd.testing.assert_frame_equal(pump(1).later, pump(1).later)
    assert not pump(1).later.equals(pump(2).later)


@MACHINES
def test_later_rows_carry_on_from_the_healthy_ones(machine):
    times = pd.concat([machine.healthy, machine.later])["time"]
    assert times.diff().nunique() == 1
    assert machine.healthy.notna().all(axis=None)


@MACHINES
def test_labels_mark_the_faults(machine):
    assert runs(machine.labels).tolist() == [[fault.start, fault.stop] for fault in machine.faults]
    assert all(set(fault.channels) <= set(machine.later) for fault in machine.faults)


@MACHINES
def test_rows_outside_the_faults_are_like_the_healthy_ones(machine):
    healthy = machine.healthy.drop(columns="time")
    sound = machine.later.drop(columns="time")[~machine.labels]
    assert np.all((sound.mean() - healthy.mean()).abs() < 0.3 * healthy.std())
    assert np.allclose(sound.std(), healthy.std(), rtol=0.2)
