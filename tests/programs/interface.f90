! Records what interface.c does, with all that the module makes public.
program interface
  use perfloom
  implicit none
  type(perfloom_name) :: inner

  if (.not. perfloom_is_recording()) error stop 1
  inner = perfloom_intern("inner")
  call perfloom_begin("outer")
  call perfloom_begin("middle   ")
  call perfloom_begin(inner)
  call perfloom_counter("level", 1)
  call perfloom_counter("level", 2.0)
  call perfloom_counter("level", 2.5d0)
  call perfloom_stamp("done", "step=3")
  call perfloom_stamp("bare")
  call perfloom_end()
  call perfloom_end()
  call perfloom_end()

  call perfloom_sprof_add("cleared")
  call perfloom_sprof_clear()
  call perfloom_sprof_set_tag(7, "A%0.3d_")
  call perfloom_sprof_add("tagged", "k=1")
  call perfloom_sprof_unset_tag()
  call perfloom_sprof_write()
  call perfloom_sprof_write(append=.true.)
end program
