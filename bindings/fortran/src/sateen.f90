! Sateen for Fortran. The build writes the included files from sateen.h and from the C files here.
module sateen
  use, intrinsic :: iso_c_binding
  implicit none
  private

  include 'constants.inc'

  ! Each handle is that of the C interface.
  type, bind(c), public :: sateen_team
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, bind(c), public :: sateen_type
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, bind(c), public :: sateen_request
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, bind(c), public :: sateen_forest
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, bind(c), public :: sateen_exchange
    type(c_ptr) :: forest = c_null_ptr
    integer(c_int64_t) :: number = 0
  end type

  type, bind(c), public :: sateen_grid
    type(c_ptr) :: handle = c_null_ptr
    integer(c_size_t) :: dims = 0
  end type

  ! With this rank's piece.
  type, bind(c), public :: sateen_window
    type(c_ptr) :: handle = c_null_ptr, base = c_null_ptr
    integer(c_size_t) :: bytes = 0
  end type

  include 'interfaces.inc'

  public :: sateen_last_error

contains

  ! Why this thread's last failed call failed.
  function sateen_last_error() result(text)
    character(:), allocatable :: text
    character(2048) :: room
    integer :: length
    length = sateen_copy_last_error(room)
    text = room(:length)
  end function
end module
