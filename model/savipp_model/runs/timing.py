"""What a training step takes, as counted beforehand and as a trial measures it. It needs no JAX."""

from savipp_core.params import Record

TRIAL, TIMING = "trial", "timing.json"  # a trial's folder inside the run's, and its file there


class Footprint(Record, frozen=True):
    """What one device needs for a step."""

    operations: int
    state_bytes: int  # the weights, and the optimiser's state
    batch_bytes: int
    temporary_bytes: int


class Timing(Record, frozen=True):
    """A trial's measurements."""

    devices: int
    device_kind: str
    start_s: float  # all that a run does once, with its programs already compiled
    step_s: float  # the mean over a whole run, with loading, validation and checkpoints
    loaded_step_s: float  # the same, with loading alone
    device_step_s: float  # on a batch that is already on the devices
    cores: float  # that are busy on a host during the steps
    operations: int  # of a step, over all devices
    product_rate: float  # operations a second of a large matrix product, on one device
    device_bytes: int  # that the compiled step needs on each device
    host_bytes: int  # the most that the training process has held
