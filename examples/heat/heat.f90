! Heat spreads over a plate whose edges are held at 0.
!
!     gfortran heat.f90 $(pkg-config --cflags --libs sateen-fortran) -o heat && sateen run -n 3 ./heat
program heat
  use, intrinsic :: iso_fortran_env, only: real64
  use sateen
  implicit none
  integer, parameter :: rows = 60, columns = 40, steps = 100
  type(sateen_team) :: world
  type(sateen_grid) :: grid
  type(sateen_forest) :: halo
  type(sateen_window) :: window
  real(real64), allocatable :: u(:, :)
  real(real64), pointer :: plate(:, :) => null()
  integer :: lo(2), hi(2), i, j, step

  call sateen_init(world)

  ! This rank's part of the plate, with one layer of ghosts around it.
  call sateen_grid_create(world, [rows, columns], grid)
  call sateen_grid_patch(grid, sateen_team_rank(world), lo, hi)
  call sateen_forest_from_grid(world, grid, halo)
  allocate (u(lo(1) - 1:hi(1) + 1, lo(2) - 1:hi(2) + 1), source=0.0_real64)
  do concurrent(i=lo(1):hi(1), j=lo(2):hi(2))
    u(i, j) = mod(7*(i - 1) + 13*(j - 1), 100)
  end do

  associate (i0 => lo(1), i1 => hi(1), j0 => lo(2), j1 => hi(2))
    do step = 1, steps
      call sateen_forest_broadcast(halo, u)
      u(i0:i1, j0:j1) = u(i0:i1, j0:j1) + 0.2_real64*(u(i0 - 1:i1 - 1, j0:j1) + u(i0 + 1:i1 + 1, j0:j1) &
                        + u(i0:i1, j0 - 1:j1 - 1) + u(i0:i1, j0 + 1:j1 + 1) - 4*u(i0:i1, j0:j1))
    end do

    ! Each rank puts its own points in their place in rank 0's whole plate.
    call sateen_window_allocate(world, plate, [rows, columns], window)
    call sateen_put(window, u(i0:i1, j0:j1), 0, plate(i0:i1, j0:j1))
  end associate
  call sateen_flush(window)
  call sateen_barrier(world)

  if (sateen_team_rank(world) == 0) then
    print '(a, i0, a, f0.4, a, f0.4)', 'after ', steps, ' steps: total ', sum(plate), ', peak ', maxval(plate)
  end if
  call sateen_window_free(window)
  call sateen_forest_free(halo)
  call sateen_grid_free(grid)
  call sateen_finalize(world)
end program
