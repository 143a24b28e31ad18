/* Rounds of sleeping tasks on two ranks, between which the application waits in calls that leave no record.
 *
 * usage: mpirun -np 2 mpi-rounds wait|barrier|relay
 *   wait     each round ends in starpu_mpi_wait_for_all
 *   barrier  in MPI_Barrier, which rank 0 reaches early
 *   relay    rank 1 begins when rank 0, half way through its own tasks, tells it to
 */
#include <starpu_mpi.h>
#include <string.h>
#include <unistd.h>

enum { ROUNDS = 2, CELLS = 24, MICROSECONDS = 40000 };

static void kernel(void *buffers[], void *arg)
{
	usleep(MICROSECONDS);
}

static struct starpu_codelet work = {.cpu_funcs = {kernel}, .nbuffers = STARPU_VARIABLE_NBUFFERS, .name = "main"};

int main(int argc, char **argv)
{
	int rank, values[2][CELLS] = {0};
	starpu_data_handle_t cells[2][CELLS];
	if (argc < 2 || starpu_mpi_init_conf(&argc, &argv, 1, MPI_COMM_WORLD, NULL))
		return 1;
	starpu_mpi_comm_rank(MPI_COMM_WORLD, &rank);
	for (int owner = 0; owner < 2; owner++)
		for (int i = 0; i < CELLS; i++) {
			starpu_variable_data_register(&cells[owner][i], STARPU_MAIN_RAM, (uintptr_t)&values[owner][i], sizeof(int));
			starpu_mpi_data_register(cells[owner][i], owner * CELLS + i, owner);
		}
	starpu_mpi_barrier(MPI_COMM_WORLD);
	int is_relay = !strcmp(argv[1], "relay");
	for (int round = 0; round < ROUNDS; round++) {
		if (is_relay && rank == 1)
			MPI_Recv(NULL, 0, MPI_INT, 0, 999, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		for (int i = 0; i < (rank || is_relay ? CELLS : CELLS / 2); i++)
			starpu_task_insert(&work, STARPU_RW, cells[rank][i], 0);
		if (is_relay && rank == 0) {
			starpu_data_acquire(cells[0][CELLS / 2], STARPU_R);
			starpu_data_release(cells[0][CELLS / 2]);
			MPI_Send(NULL, 0, MPI_INT, 1, 999, MPI_COMM_WORLD);
		}
		if (!strcmp(argv[1], "wait")) {
			for (int owner = 0; owner < 2; owner++)
				starpu_mpi_task_insert(MPI_COMM_WORLD, &work, STARPU_RW, cells[owner][0], STARPU_R, cells[!owner][CELLS - 1], 0);
			starpu_mpi_wait_for_all(MPI_COMM_WORLD);
		} else {
			starpu_task_wait_for_all();
			MPI_Barrier(MPI_COMM_WORLD);
		}
	}
	for (int i = 0; i < 2 * CELLS; i++)
		starpu_data_unregister(cells[i / CELLS][i % CELLS]);
	starpu_mpi_shutdown();
	return 0;
}
