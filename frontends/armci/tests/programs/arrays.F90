! Global Arrays from Fortran. Debian builds it with 8-byte integers.
program arrays
  implicit none
#include "mafdecls.fh"
#include "global.fh"
  integer, parameter :: side = 12
  integer :: matrix, counter, me, ranks, row, i, j
  integer(4) :: status
  double precision :: values(side, side), extreme(1)

  call mpi_init(status)
  call ga_initialize()
  me = ga_nodeid()
  ranks = ga_nnodes()
  if (.not. ma_init(MT_DBL, 100000, 100000)) error stop 'no memory'
  if (.not. ga_create(MT_DBL, side, side, 'matrix', 0, 0, matrix)) error stop 'no matrix'
  if (.not. ga_create(MT_INT, 1, 1, 'counter', 0, 0, counter)) error stop 'no counter'
  call ga_zero(matrix)
  call ga_zero(counter)

  ! Whoever draws a row adds twice its values.
  values = reshape([((100 * i + j, i = 1, side), j = 1, side)], [side, side])
  do
    row = ga_read_inc(counter, 1, 1, 1) + 1
    if (row > side) exit
    call ga_acc(matrix, row, row, 1, side, values(row, 1), side, 2d0)
  end do
  call ga_symmetrize(matrix)
  call ga_get(matrix, 1, side, 1, side, values, side)
  if (any(values /= reshape([((101 * (i + j), i = 1, side), j = 1, side)], [side, side]))) error stop 'wrong matrix'

  extreme = -1 - me
  call ga_dgop(1, extreme, 1, 'absmax')
  if (extreme(1) /= ranks) error stop 'wrong reduction'

  if (.not. ga_destroy(matrix)) error stop 'not destroyed'
  call ga_terminate()
  call mpi_finalize(status)
  if (me == 0) print '(a)', 'passed'
end program
