"""Settings for a process that is ours alone: the command line, or one of a survey's workers."""

import atexit
import gc
import os


def tune_process() -> None:
    """Call this before torch is imported."""
    # torch's threads spin while they wait for each other. A long spin makes a search tens of times
    # slower when another program takes a core, and none at all triples a small network's training.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    # In small pages, handing out the memory for a CCD's feature maps takes a sixth of its search.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Searching torch's million objects for garbage, while importing and at exit, takes over a third
    # of a short command's time. Young garbage is collected as usual.
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 1000)
    atexit.register(gc.freeze)
