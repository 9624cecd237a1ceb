"""Rank 2 does what the argument says in the fourth step of its first attempt."""

import ctypes
import os
import queue
import signal
import sys

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
fault = sys.argv[1] if dist.get_rank() == 2 and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0" else ""
for step, batch in enumerate(torch.utils.data.DataLoader(range(6), num_workers=1, multiprocessing_context="fork")):
    if step == 3 and fault == "starve":
        queue.Queue().get()  # here: cause
    if step == 3 and fault == "crash":
        ctypes.string_at(8)  # here: crash
    if step == 3 and fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    dist.all_reduce(batch)
dist.destroy_process_group()
