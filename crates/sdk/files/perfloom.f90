! Spans, counters and memory stamps that survive the program's death.
!
! Compile this file with the program, since a compiled module fits only one compiler, and link
! with -lperfloom_stamp. perfloom.h describes each routine. Trailing blanks of names are dropped.
!
! SPDX-License-Identifier: MIT OR Apache-2.0
module perfloom
  use, intrinsic :: iso_c_binding
  implicit none
  private

  public :: perfloom_name, perfloom_intern, perfloom_begin, perfloom_end, perfloom_counter
  public :: perfloom_stamp, perfloom_is_recording
  public :: perfloom_sprof_add, perfloom_sprof_set_tag, perfloom_sprof_unset_tag
  public :: perfloom_sprof_write, perfloom_sprof_clear

  ! A name for the hottest loops, from perfloom_intern.
  type :: perfloom_name
    type(c_ptr), private :: handle = c_null_ptr
  end type

  interface perfloom_begin
    module procedure begin_text, begin_interned
  end interface

  interface perfloom_counter
    module procedure counter_double, counter_single, counter_integer
  end interface

  interface
    subroutine perfloom_end() bind(c, name="perfloom_end")
    end subroutine

    subroutine perfloom_sprof_unset_tag() bind(c, name="perfloom_sprof_unset_tag")
    end subroutine

    subroutine perfloom_sprof_clear() bind(c, name="perfloom_sprof_clear")
    end subroutine

    subroutine c_begin(name, length) bind(c, name="perfloom_begin_n")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: length
    end subroutine

    type(c_ptr) function c_intern(name) bind(c, name="perfloom_intern")
      import
      character(kind=c_char), intent(in) :: name(*)
    end function

    subroutine c_begin_interned(handle) bind(c, name="perfloom_begin_interned")
      import
      type(c_ptr), value :: handle
    end subroutine

    subroutine c_counter(name, amount) bind(c, name="perfloom_counter")
      import
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: amount
    end subroutine

    subroutine c_stamp(name, meta) bind(c, name="perfloom_stamp")
      import
      character(kind=c_char), intent(in) :: name(*), meta(*)
    end subroutine

    integer(c_int) function c_is_recording() bind(c, name="perfloom_is_recording")
      import
    end function

    integer(c_int64_t) function c_sprof_add(name, meta) bind(c, name="perfloom_sprof_add")
      import
      character(kind=c_char), intent(in) :: name(*), meta(*)
    end function

    integer(c_int) function c_sprof_set_tag(number, form) bind(c, name="perfloom_sprof_set_tag")
      import
      integer(c_int64_t), value :: number
      character(kind=c_char), intent(in) :: form(*)
    end function

    integer(c_int) function c_sprof_write(append) bind(c, name="perfloom_sprof_write")
      import
      integer(c_int), value :: append
    end function
  end interface

contains

  type(perfloom_name) function perfloom_intern(name)
    character(*), intent(in) :: name
    perfloom_intern%handle = c_intern(trim(name)//c_null_char)
  end function

  subroutine begin_text(name)
    character(*), intent(in) :: name
    call c_begin(name, len_trim(name, kind=c_size_t))
  end subroutine

  subroutine begin_interned(name)
    type(perfloom_name), intent(in) :: name
    call c_begin_interned(name%handle)
  end subroutine

  subroutine counter_double(name, amount)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: amount
    call c_counter(trim(name)//c_null_char, amount)
  end subroutine

  subroutine counter_single(name, amount)
    character(*), intent(in) :: name
    real(c_float), intent(in) :: amount
    call counter_double(name, real(amount, c_double))
  end subroutine

  subroutine counter_integer(name, amount)
    character(*), intent(in) :: name
    integer, intent(in) :: amount
    call counter_double(name, real(amount, c_double))
  end subroutine

  subroutine perfloom_stamp(name, meta)
    character(*), intent(in) :: name
    character(*), intent(in), optional :: meta
    if (present(meta)) then
      call c_stamp(trim(name)//c_null_char, trim(meta)//c_null_char)
    else
      call c_stamp(trim(name)//c_null_char, c_null_char)
    end if
  end subroutine

  logical function perfloom_is_recording()
    perfloom_is_recording = c_is_recording() /= 0
  end function

  subroutine perfloom_sprof_add(name, meta)
    character(*), intent(in) :: name
    character(*), intent(in), optional :: meta
    integer(c_int64_t) :: time
    if (present(meta)) then
      time = c_sprof_add(trim(name)//c_null_char, trim(meta)//c_null_char)
    else
      time = c_sprof_add(trim(name)//c_null_char, c_null_char)
    end if
  end subroutine

  subroutine perfloom_sprof_set_tag(number, form)
    integer, intent(in) :: number
    character(*), intent(in) :: form
    integer(c_int) :: length
    length = c_sprof_set_tag(int(number, c_int64_t), trim(form)//c_null_char)
  end subroutine

  subroutine perfloom_sprof_write(append)
    logical, intent(in), optional :: append
    integer(c_int) :: appends, succeeded
    appends = 0
    if (present(append)) appends = merge(1, 0, append)
    succeeded = c_sprof_write(appends)
  end subroutine

end module
