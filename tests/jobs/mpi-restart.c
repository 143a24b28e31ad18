/* A StarPU-MPI job that starts StarPU several times, and runs 10, 20, ... tasks on each rank.
 *
 * usage: mpi-restart STARTS [MICROSECONDS OF EACH TASK]
 */
#include <starpu_mpi.h>
#include <stdlib.h>
#include <unistd.h>

static long microseconds;
static void work(void *buffers[], void *arg) { usleep(microseconds); }
static struct starpu_codelet work_codelet = {.cpu_funcs = {work}, .name = "work"};

int main(int argc, char **argv)
{
	int provided;
	microseconds = argc > 2 ? atol(argv[2]) : 0;
	MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
	for (int start = 1; start <= atoi(argv[1]); start++) {
		if (starpu_mpi_init_conf(NULL, NULL, 0, MPI_COMM_WORLD, NULL))
			return 2;
		for (int task = 0; task < 10 * start; task++)
			starpu_task_insert(&work_codelet, 0);
		starpu_task_wait_for_all();
		starpu_mpi_shutdown();
	}
	return MPI_Finalize();
}
