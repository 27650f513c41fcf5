! Writes a formatted and an unformatted file, and reads the second back.
program file_units
  implicit none
  integer :: line, unit
  real(8) :: values(50000) = 1

  open (newunit=unit, file='formatted.dat')
  write (unit, '(f12.4)') (line / 7d0, line=1, 20000)
  close (unit)
  open (newunit=unit, file='unformatted.dat', form='unformatted')
  write (unit) values
  rewind (unit)
  read (unit) values
  close (unit)
end program
