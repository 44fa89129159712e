"""Rank 1 needs rank 0's long strided message before it joins the barrier that rank 0 waits in."""

import numpy as np
from mpi4py import MPI

import sateen

comm = MPI.COMM_WORLD.Split(0, -MPI.COMM_WORLD.rank)
job = sateen.init(comm)
assert (job.rank, job.size) == (comm.rank, 2)
message = [np.ones(1 << 19), 1, MPI.DOUBLE.Create_vector(1 << 18, 1, 2).Commit()]
request = comm.Isend(message, 1) if job.rank == 0 else MPI.REQUEST_NULL
if job.rank == 1:
    comm.Recv(message, 0)
job.barrier()
request.Wait()
assert job.all_reduce(job.rank) == 1
