"""Settings for a process that is ours alone: the command line, or one of a survey's workers."""

import atexit
import gc


def spare_the_collector() -> None:
    """Keep Python from searching torch's million objects for garbage, while importing and at exit.

    That takes over a third of a short command's time. Young garbage is collected as usual.
    """
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 1000)
    atexit.register(gc.freeze)
