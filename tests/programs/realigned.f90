! With -Ofast -march=haswell, gfortran realigns the frame of a procedure that has an automatic array.
subroutine sweep(n, total)
  implicit none
  integer, intent(in) :: n
  real(8), intent(inout) :: total
  real(8) :: automatic(n), fixed(64)
  integer :: i, round
  fixed = 0
  do round = 1, 2000
    automatic = [(total * 1d-9 + i, i = 1, n)]
    do i = 0, n - 64, 64
      fixed = fixed + automatic(i + 1:i + 64)
    end do
  end do
  total = sum(fixed) * 1d-9
end subroutine
