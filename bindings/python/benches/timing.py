"""Times Sateen beside mpi4py in one job of two ranks: mpirun -n 2 python timing.py

Rank 0 acts on rank 1, and each step ends with a flush. mpi4py gets its datatypes and buffers ready-made."""

import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
from mpi4py import MPI

import sateen

SIDE = 512
comm = MPI.COMM_WORLD
job = sateen.init(comm)
ours = sateen.Window(job, (SIDE, SIDE))
theirs = MPI.Win.Allocate(SIDE * SIDE * 8, 8, comm=comm)
theirs.Lock_all()
Step = Callable[[], Any]


def strided(rows: int, columns: int, step: int, adds: bool) -> tuple[Step, Step]:
    block, index = np.ones((rows, columns)), (slice(2, 2 + rows), slice(0, columns * step, step))
    row = MPI.DOUBLE.Create_vector(columns, 1, step) if step > 1 else MPI.DOUBLE.Create_contiguous(columns)
    target, call = (
        (2 * SIDE, 1, row.Create_hvector(rows, 1, SIDE * 8).Commit()),
        theirs.Accumulate if adds else theirs.Put,
    )

    def put() -> None:
        ours[1][index] = block
        ours.flush(1)

    def add() -> None:
        ours[1].accumulate(index, block)
        ours.flush(1)

    def peer() -> None:
        call(block, 1, target)
        theirs.Flush(1)

    return add if adds else put, peer


word, result = np.ones(1), np.ones(1)


def put_word() -> None:
    ours[1][0, 3] = 1.0
    ours.flush(1)


def put_word_by_peer() -> None:
    theirs.Put(word, 1, 3)
    theirs.Flush(1)


def get_word_by_peer() -> None:
    theirs.Get(result, 1, 3)
    theirs.Flush(1)


def fetch_add_by_peer() -> None:
    theirs.Fetch_and_op(word, result, 1, 3)
    theirs.Flush(1)


CASES: dict[str, tuple[Step, Step]] = {
    "put one word": (put_word, put_word_by_peer),
    "get one word": (lambda: ours[1][0, 3], get_word_by_peer),
    "fetch and add one word": (lambda: ours[1].fetch_op((0, 3), 1.0), fetch_add_by_peer),
}
for shape in [(8, 34, 3), (128, 128, 3), (500, 1, 1), (64, 64, 1)]:
    for verb in ("put", "add"):
        CASES[f"{verb} {shape[0]} x {shape[1]}, step {shape[2]}"] = strided(*shape, verb == "add")

if job.rank == 0:
    print("| Case | mpi4py | Sateen | Ratio |\n|---|--:|--:|--:|")
for name, steps in CASES.items():
    if job.rank == 0:
        rounds = [[timeit.timeit(step, number=200) / 200 * 1e6 for step in steps] for _ in range(15)]
        sateen_time, peer_time = np.min(rounds, axis=0)
        print(f"| {name} | {peer_time:.2f} | {sateen_time:.2f} | {peer_time / sateen_time:.2f}× |")
    comm.Barrier()
theirs.Unlock_all()
theirs.Free()
