! Procedures of one name in two modules, which have no link names, and one inside another.
module fluid
  implicit none
  private
  public :: advance_fluid
contains
  subroutine advance_fluid()
    call step()
  end subroutine
  subroutine step()
    real(8) :: start, seconds
    integer, volatile :: i
    call cpu_time(start)
    seconds = start
    do while (seconds < start + 0.2d0)
      do i = 1, 500000
      end do
      call cpu_time(seconds)
    end do
  end subroutine
end module

module solid
  implicit none
contains
  subroutine advance_solid()
    call step()
  contains
    subroutine step()
      real(8) :: start, seconds
      integer, volatile :: i
      call cpu_time(start)
      seconds = start
      ! With the other's number, the compiler would merge the two procedures.
      do while (seconds < start + 0.21d0)
        do i = 1, 500000
        end do
        call cpu_time(seconds)
      end do
    end subroutine
  end subroutine
end module

program hosts
  use fluid
  use solid
  call advance_fluid()
  call advance_solid()
end program
