! Three steps of Newton's method, with spans, a counter and stamps.
program steps
  use perfloom
  implicit none
  type(perfloom_name) :: step_name
  double precision :: estimate = 1
  character(32) :: meta
  integer :: step

  call perfloom_begin("solve")
  step_name = perfloom_intern("step")
  do step = 0, 2
    call perfloom_begin(step_name)
    estimate = (estimate + 2/estimate)/2
    call perfloom_counter("estimate", estimate)
    write (meta, '(a, i0)') "step=", step
    call perfloom_stamp("step_done", meta)
    call perfloom_end()
  end do
  call perfloom_end()
  print '(f6.4)', estimate
end program
