/* Each rank writes ten blocks of a file through MPI-IO, and reads one back. */
#include <mpi.h>

int main(int argc, char **argv) {
    static double block[1000];
    MPI_File file;
    MPI_Request request;
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_File_open(MPI_COMM_WORLD, "blocks.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    const MPI_Offset size = sizeof block, start = rank * 10 * size;
    for (int at = 0; at < 9; at++) MPI_File_write_at(file, start + at * size, block, 1000, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_iwrite_at(file, start + 9 * size, block, 1000, MPI_DOUBLE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, start, block, 1000, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return MPI_Finalize();
}
