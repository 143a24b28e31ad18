/* A StarPU-MPI job of two ranks. Rank 0 is busy making data, and rank 1 mostly waits for it. */
#include <starpu_mpi.h>
#include <unistd.h>

enum { MS = 1000, ITEMS = 120 };

static void produce(void *buffers[], void *arg)
{
	usleep(100 * MS);
}

static void consume(void *buffers[], void *arg)
{
	usleep(5 * MS);
}

static struct starpu_codelet producer = {.cpu_funcs = {produce}, .nbuffers = 1, .modes = {STARPU_RW}, .name = "produce"};
static struct starpu_codelet consumer = {.cpu_funcs = {consume}, .nbuffers = 1, .modes = {STARPU_R}, .name = "consume"};

int main(int argc, char **argv)
{
	static int values[ITEMS];
	starpu_data_handle_t items[ITEMS];
	if (starpu_mpi_init_conf(&argc, &argv, 1, MPI_COMM_WORLD, NULL))
		return 1;
	for (int i = 0; i < ITEMS; i++) {
		starpu_variable_data_register(&items[i], STARPU_MAIN_RAM, (uintptr_t)&values[i], sizeof(int));
		starpu_mpi_data_register(items[i], i, 0);
		starpu_mpi_task_insert(MPI_COMM_WORLD, &producer, STARPU_RW, items[i], 0);
		starpu_mpi_task_insert(MPI_COMM_WORLD, &consumer, STARPU_R, items[i], STARPU_EXECUTE_ON_NODE, 1, 0);
	}
	starpu_mpi_wait_for_all(MPI_COMM_WORLD);
	for (int i = 0; i < ITEMS; i++)
		starpu_data_unregister(items[i]);
	starpu_mpi_shutdown();
	return 0;
}
