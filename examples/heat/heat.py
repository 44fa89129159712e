"""Heat spreads over a plate whose edges are held at 0. Run it with `sateen run -n 3 python heat.py`."""

import numpy as np

import sateen

job = sateen.init()

# This rank's part of the plate, with one layer of ghosts around it.
halo = sateen.Halo(job, (60, 40))
u = np.zeros(halo.shape)
i, j = np.mgrid[halo.owned]
u[halo.inside] = (7 * i + 13 * j) % 100

for _ in range(100):
    halo.broadcast(u)
    u[1:-1, 1:-1] += 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])

# Each rank puts its own points in their place in rank 0's whole plate.
plate = sateen.Window(job, (60, 40))
plate[0][halo.owned] = u[halo.inside]
job.barrier()

if job.rank == 0:
    print(f"after 100 steps: total {plate.local.sum():.4f}, peak {plate.local.max():.4f}")
