/* The tasks of cholesky.c, with the tiles dealt out to the ranks.
 *
 * usage: mpirun -np RANKS mpi-cholesky TILES MICROSECONDS [GATE]
 *
 * With GATE, the ranks shut down only once that file exists.
 */
#include <starpu_mpi.h>
#include <unistd.h>

#define INSERT(...) starpu_mpi_task_insert(MPI_COMM_WORLD, __VA_ARGS__)
#include "cholesky.h"

int main(int argc, char **argv)
{
	int rank, ranks;
	read_arguments(argc, argv);
	if (starpu_mpi_init_conf(&argc, &argv, 1, MPI_COMM_WORLD, NULL))
		return 1;
	starpu_mpi_comm_rank(MPI_COMM_WORLD, &rank);
	starpu_mpi_comm_size(MPI_COMM_WORLD, &ranks);
	for (int row = 0; row < tiles; row++)
		for (int column = 0; column <= row; column++) {
			int owner = (row + column) % ranks;
			register_tile(row, column, owner == rank);
			starpu_mpi_data_register(TILE(row, column), row * tiles + column, owner);
		}
	/* No rank flushes, or ends, before all know which file is theirs. */
	starpu_mpi_barrier(MPI_COMM_WORLD);
	submit_factorisation();
	starpu_mpi_wait_for_all(MPI_COMM_WORLD);
	while (argc > 3 && access(argv[3], F_OK))
		usleep(10000);
	unregister_tiles();
	starpu_mpi_shutdown();
	return 0;
}
