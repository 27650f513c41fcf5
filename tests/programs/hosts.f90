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
    real(8) :: seconds
    integer, volatile :: i
    seconds = 0
    do while (seconds < 0.15d0)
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
      real(8) :: seconds
      integer, volatile :: i
      seconds = 0
      do while (seconds < 0.3d0)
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
