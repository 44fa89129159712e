! Every procedure of the module, on any number of ranks.
program suite
  use, intrinsic :: iso_fortran_env
  use sateen
  implicit none
  type :: particle
    real(real64) :: x
    integer :: id
  end type
  type(sateen_team) :: world
  integer :: me, n, next, last, status, i

  call sateen_init(world)
  me = sateen_team_rank(world)
  n = sateen_team_size(world)
  next = mod(me + 1, n)
  last = mod(me + n - 1, n)
  call sections()
  call layouts()
  call words()
  call collectives()
  call forests()
  call halos()
  call mistakes()
  call sateen_finalize(world)
  if (me == 0) print '(a)', 'passed'

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    write (error_unit, *) 'wrong on rank', me, ': ', what
    call sateen_abort(world, 3)
  end subroutine

  subroutine refused(text)
    character(*), intent(in) :: text
    call check(status /= SATEEN_SUCCESS, text)
    call check(index(sateen_last_error(), text) > 0, text//' / '//sateen_last_error())
  end subroutine

  subroutine settle(window)
    type(sateen_window), intent(in) :: window
    call sateen_flush(window)
    call sateen_barrier(world)
  end subroutine

  subroutine sections()
    type(sateen_window) :: window
    type(sateen_request) :: request
    integer, pointer :: a(:, :) => null()
    integer, asynchronous :: own(8, 6), got(8, 6), expected(0:7, 6)
    type(particle), asynchronous :: particles(4)

    call sateen_window_allocate(world, a, [8, 6], window, lower=[0, 1])
    call check(all(lbound(a) == [0, 1]) .and. all(ubound(a) == [7, 6]) .and. all(a == 0), 'allocation')
    call sateen_barrier(world)
    own = reshape([(100*me + i, i=1, 48)], [8, 6])
    call sateen_put(window, own(2:8:2, :), next, a(7:4:-1, 6:1:-1))
    call sateen_accumulate(window, own(1, 1:3), next, a(7, 2:6:2))
    call sateen_start_accumulate(window, own(:2, 6), next, a(0, 1), op=SATEEN_MAX)
    call sateen_put(window, own(:, me + 2:me), next, a(:, me + 2:me))
    call settle(window)
    own = own + 100*(last - me)
    expected = 0
    expected(7:4:-1, 6:1:-1) = own(2:8:2, :)
    expected(7, 2:6:2) = expected(7, 2:6:2) + own(1, 1:3)
    expected(:1, 1) = own(:2, 6)
    call check(all(a == expected), 'put and accumulate of sections')

    got = -1
    call sateen_start_get(window, got(1:8:2, :), me, a(4:, :), request=request)
    call sateen_request_wait(request)
    call check(all(got(1:8:2, :) == a(4:, :)) .and. all(got(2:8:2, :) == -1), 'a get into a section')
    particles = particle(0.5, -1)
    call sateen_get(window, particles%id, me, a(4:, 2))
    call check(all(particles%id == a(4:, 2)) .and. all(nint(2*particles%x) == 1), 'a get into a component')
    call sateen_window_free(window)
  end subroutine

  subroutine layouts()
    type(sateen_window) :: window
    type(sateen_type) :: list, box
    complex(real64), target, asynchronous :: z(3, 4), own(4)

    z = 0
    own = [(cmplx(i, me, real64), i=1, 4)]
    call sateen_window_create(world, z, window)
    call sateen_type_indexed([12_int64, 1_int64, 12_int64, 2_int64], SATEEN_C64, list)
    call sateen_type_subarray([3, 4], [2, 2], [2, 2], SATEEN_C64, box)
    call sateen_accumulate(window, own, next, layout=list)
    call sateen_fence(window)
    call sateen_start_put(window, own, next, layout=box)
    call sateen_put(window, own(1), next, offset=16*9)
    call settle(window)
    call check(all(nint(real(z)) == reshape([2, 4, 0, 0, 1, 2, 0, 3, 4, 1, 0, 4], [3, 4])), 'layouts')
    call check(nint(aimag(z(3, 4))) == 2*last, 'a repeated element')
    call sateen_type_free(list)
    call sateen_type_free(box)
    call sateen_window_free(window)
  end subroutine

  subroutine words()
    type(sateen_window) :: window
    integer(int64), pointer :: w(:) => null()
    integer(int64) :: old

    call sateen_window_allocate(world, w, [3], window)
    call sateen_fetch_op(window, 1_int64, old, 0, w(1))
    call check(old >= 0 .and. old < n, 'a ticket')
    if (me == 0) call sateen_wait_until(window, w(1), SATEEN_EQUAL, int(n, int64))
    call sateen_compare_swap(window, 0_int64, 7_int64, old, next, w(2))
    call sateen_compare_swap(window, 0_int64, 9_int64, old, next, w(2))
    call check(old == 7, 'compare and swap')
    call sateen_lock(window, 0, SATEEN_LOCK_EXCLUSIVE)
    call sateen_get(window, old, 0, w(3))
    call sateen_put(window, old + 1, 0, w(3))
    call sateen_unlock(window, 0)
    call sateen_barrier(world)
    call check(me /= 0 .or. w(3) == n, 'a lock')
    call sateen_set_deadline(0.002_real64)
    call sateen_wait_until(window, w(2), SATEEN_LESS, 0_int64, status)
    call check(status == SATEEN_ERROR_TIMED_OUT, 'a deadline')
    call sateen_set_deadline()
    call sateen_progress(world)
    call sateen_window_free(window)
  end subroutine

  subroutine collectives()
    type(sateen_team) :: half
    integer :: v(5), each(n), turned(n), ragged(n*(n + 1)/2), j
    type(particle) :: p
    character(5) :: word

    v = me + 1
    call sateen_all_reduce(world, v(1:5:2), SATEEN_SUM)
    call sateen_scan(world, v(2), SATEEN_SUM)
    call sateen_reduce(world, v(4), SATEEN_MAX, 0)
    call check(all(v(1:5:2) == n*(n + 1)/2) .and. v(2) == (me + 1)*(me + 2)/2 .and. v(4) == merge(n, me + 1, me == 0), 'sums')
    p = particle(1, me)
    word = merge('hello', 'other', me == n - 1)
    call sateen_broadcast(world, p, n - 1)
    call sateen_broadcast(world, word, n - 1)
    call check(p%id == n - 1 .and. word == 'hello', 'broadcasts')
    call sateen_all_gather(world, 10*me, each)
    call sateen_all_to_all(world, each + me, turned)
    call check(all(turned == [(10*me + i, i=0, n - 1)]), 'all to all')
    call sateen_all_gather(world, [(me, i=0, me)], ragged, counts=[(i, i=1, n)])
    call check(all(ragged == [((i, j=0, i), i=0, n - 1)]), 'unequal parts')
    call sateen_gather(world, -me, each(n:1:-1), 0)
    call sateen_scatter(world, each, j, 0)
    call check(j == me + 1 - n, 'gather and scatter')
    call sateen_team_split(world, mod(me, 2), 0, half)
    call check(sateen_team_rank(half) == me/2, 'a split')
    call sateen_team_free(half)
  end subroutine

  subroutine forests()
    type(sateen_forest) :: ring, global
    type(sateen_exchange) :: exchange
    integer, asynchronous :: x(2, 4), wide(6), ghost(1)

    call sateen_forest_create(world, 3, [next], [1], ring, leaves=[4])
    x = reshape([(10*me + i, i=1, 8)], [2, 4])
    call sateen_forest_broadcast(ring, x, width=2, exchange=exchange)
    call sateen_forest_wait(exchange)
    call check(all(x(:, 4) == 10*next + [1, 2]), 'a broadcast')
    call sateen_forest_reduce(ring, x(2, :))
    call check(all(x(:, 1) == [10*me + 1, 20*me + 4]), 'a reduce in a section')
    call sateen_forest_create_global(world, 3*me + 1, 3, [3*next + 3], global)
    wide = [(10*me + i, i=1, 6)]
    call sateen_forest_broadcast(global, wide(2:6:2), ghost)
    call check(ghost(1) == 10*next + 6, 'global indices')
    call sateen_forest_broadcast(ring, wide(:3), status=status)
    call refused('`roots` has 3 values, but the forest has 4 points')
    call sateen_forest_free(ring)
    call sateen_forest_free(global)
  end subroutine

  subroutine halos()
    type(sateen_grid) :: grid
    type(sateen_forest) :: halo
    integer, allocatable :: u(:, :)
    integer :: lo(2), hi(2), j, owner

    call sateen_grid_create(world, [5, n*(n + 1)/2], grid, overlap=reshape([2, 0, 0, 1], [2, 2]), periodic=.true., box=.true., &
                            ranks=[1, n], cuts=[5, (i, i=1, n)])
    call sateen_grid_patch(grid, me, lo, hi)
    call check(all(lo == [1, me*(me + 1)/2 + 1]) .and. all(hi - lo == [4, me]), 'a patch')
    call sateen_grid_owner(grid, [0, 0], owner)
    call check(owner == n - 1, 'an owner')
    call sateen_forest_from_grid(world, grid, halo)
    allocate (u(-1:5, lo(2):hi(2) + 1), source=-1)
    forall (i=1:5, j=lo(2):hi(2)) u(i, j) = i + 10*j
    call sateen_forest_broadcast(halo, u)
    do j = lbound(u, 2), ubound(u, 2)
      call check(all(u(:, j) == [4, 5, 1, 2, 3, 4, 5] + 10*(modulo(j - 1, n*(n + 1)/2) + 1)), 'a halo')
    end do
    call sateen_forest_free(halo)
    call sateen_grid_free(grid)
  end subroutine

  subroutine mistakes()
    type(sateen_window) :: window
    type(sateen_forest) :: forest
    real, pointer :: a(:) => null()
    real :: own(4)
    logical :: flag
    integer :: each(n - merge(1, 0, me == 0))

    own = 1
    flag = .true.
    call sateen_window_allocate(world, a, [2, 2], window, status=status)
    call refused('`shape` has 2 values, but needs 1')
    call sateen_window_allocate(world, a, [4], window)
    call sateen_put(window, [1, 2], next, a(1:2), status=status)
    call refused('differ in type')
    call sateen_put(window, own, next, own, status=status)
    call refused('no part of this rank')
    call sateen_put(window, own, next, a(1:3), status=status)
    call refused('4 elements but the target has 3')
    call sateen_put(window, own, next, a(2), status=status)
    call refused('outside the window')
    call sateen_all_reduce(world, flag, SATEEN_SUM, status)
    call refused('must be an integer, real or complex')
    call sateen_all_gather(world, me, own, status=status)
    call refused('differ in type or kind')
    ! One rank's mistake reaches all.
    call sateen_all_gather(world, me, each, status=status)
    call check(status /= SATEEN_SUCCESS, 'a short array')
    call sateen_forest_create(world, 1, [0], [min(me, 1)], forest, status=status)
    call check(status /= SATEEN_SUCCESS, 'an index of 0')
    if (me == 0) call refused('`indices` has the value 0, but counts from 1')
    call settle(window)
    call check(all(nint(a) == 0), 'refused calls change nothing')
    if (command_argument_count() > 0) call sateen_put(window, own, n)
    call sateen_window_free(window)
  end subroutine
end program
