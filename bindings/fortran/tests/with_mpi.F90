! Starts from a communicator and imports a datatype, with either of MPI's modules.
program with_mpi
  use MPI_MODULE
  use sateen
  implicit none
#ifdef HANDLES_ARE_TYPES
  type(MPI_Comm) :: reversed
  type(MPI_Datatype) :: every_other
#else
  integer :: reversed, every_other
#endif
  type(sateen_team) :: world
  type(sateen_window) :: window
  type(sateen_type) :: layout
  integer, pointer :: a(:) => null()
  integer :: rank, n, error, status

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, n, error)
  call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed, error)
  call sateen_init(world, reversed)
  if (sateen_team_rank(world) /= n - 1 - rank) error stop 'the ranks are not those of the communicator'

  call MPI_Type_vector(3, 1, 2, MPI_INTEGER, every_other, error)
  call sateen_type_from_mpi(1, every_other, layout)
  call sateen_window_allocate(world, a, [6], window)
  call sateen_accumulate(window, [1, 0, 2, 0, 3], 0, a(2), layout=layout, origin_layout=layout)
  call sateen_put(window, [1, 0, 2], 0, origin_layout=layout, status=status)
  if (status /= SATEEN_ERROR_ARGUMENT) error stop 'a short origin was taken'
  call sateen_flush(window)
  call sateen_barrier(world)
  if (rank == n - 1 .and. any(a /= n*[0, 1, 0, 2, 0, 3])) error stop 'wrong sums'
  call sateen_window_free(window)
  call sateen_type_free(layout)
  call sateen_finalize(world)
  call MPI_Finalize(error)
  if (rank == 0) print '(a)', 'passed'
end program
