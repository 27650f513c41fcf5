! Adds up the numbers to 100 under a lock, in each of 4 parallel regions.
program sums
  use omp_lib
  implicit none
  integer(omp_lock_kind) :: lock
  integer :: round, total
  total = 0
  call omp_init_lock(lock)
  do round = 1, 4
    call add_up()
  end do
  print '(a, i0)', 'total ', total
contains
  subroutine add_up()
    integer :: i
    !$omp parallel do num_threads(2)
    do i = 1, 100
      call omp_set_lock(lock)
      total = total + i
      call omp_unset_lock(lock)
    end do
  end subroutine
end program
