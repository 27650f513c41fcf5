! Each rank sends ten messages of 100 integers to the next in each of two ways, and writes to a file.
! Built with -DF08 it uses mpi_f08, with -DMODULE mpi, and otherwise mpif.h.
#ifdef F08
#define HANDLE(kind) type(kind)
#define STATUS type(MPI_Status) :: status
#define SOURCE status%MPI_SOURCE
#else
#define HANDLE(kind) integer
#define STATUS integer :: status(MPI_STATUS_SIZE)
#define SOURCE status(MPI_SOURCE)
#endif
program calls
#ifdef F08
  use mpi_f08
#elif defined(MODULE)
  use mpi
#else
  include 'mpif.h'
#endif
  integer :: rank, ranks, error, round, index, out(100), in(200)
  HANDLE(MPI_Request) :: requests(2)
  HANDLE(MPI_Comm) :: copy
  HANDLE(MPI_File) :: file
  STATUS
  call MPI_Init(error)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
  call MPI_Comm_rank(copy, rank, error)
  call MPI_Comm_size(copy, ranks, error)
  out = rank
  do round = 1, 10
    call MPI_Irecv(in, 200, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, requests(1), error)
    call MPI_Isend(out, 100, MPI_INTEGER, mod(rank + 1, ranks), round, copy, requests(2), error)
    if (round <= 5) then
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    else
      call MPI_Wait(requests(2), MPI_STATUS_IGNORE, error)
      call MPI_Waitany(2, requests, index, status, error)
    end if
    call MPI_Sendrecv(out, 100, MPI_INTEGER, mod(rank + 1, ranks), 0, in, 200, MPI_INTEGER, MPI_ANY_SOURCE, 0, &
                      MPI_COMM_WORLD, status, error)
    if (SOURCE /= mod(rank + ranks - 1, ranks) .or. in(1) /= SOURCE) stop 3
  end do
  call MPI_Allreduce(out, in, 5, MPI_INTEGER, MPI_SUM, copy, error)
  call MPI_File_open(copy, 'written by Fortran', MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, file, error)
  call MPI_File_write_at(file, 8_MPI_OFFSET_KIND * rank, out, 2, MPI_INTEGER, MPI_STATUS_IGNORE, error)
  call MPI_File_close(file, error)
  call MPI_Finalize(error)
end program
