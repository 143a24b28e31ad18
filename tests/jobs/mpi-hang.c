/* A StarPU-MPI ring of four or more ranks, in which rank 2 goes wrong. Its tasks sleep.
 *
 * usage: mpi-hang MODE [STEPS]
 *
 * ok         nothing goes wrong
 * nosend     rank 2 skips its send of step 5, so rank 3's receive has no matching send
 * badtag     rank 2 sends step 5 with tag 999, while rank 3 receives tag 105
 * blocking   as nosend, but with the blocking starpu_mpi_recv, so no task is pending on any rank
 * stucktask  rank 2's task of step 5 never ends
 * elsewhere  rank 2 waits in a function of its own from step 5 on, and submits nothing more
 * fail       no hang: rank 2 exits with 3 after its shutdown
 * slowrank   no hang: rank 2's tasks take 4 times as long, and all others wait for it
 * morework   no hang: rank 2 runs 4 tasks in each step
 * shared     the tasks of morework on four ranks, shared evenly: each runs 7 in 4 steps
 * latestart  no hang: rank 2 starts 2 s late
 */
#include <starpu_mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void nap(void *buffers[], void *arg)
{
	int milliseconds;
	starpu_codelet_unpack_args(arg, &milliseconds);
	if (milliseconds < 0)
		for (;;)
			pause();
	usleep(milliseconds * 1000);
}

static __attribute__((noinline)) void wait_for_input(void)
{
	for (;;)
		pause(); /* the hanging line */
}

static struct starpu_codelet codelet = {.cpu_funcs = {nap}, .nbuffers = 2, .modes = {STARPU_RW, STARPU_R}, .name = "step"};

#define IS(mode) !strcmp(argv[1], mode)

int main(int argc, char **argv)
{
	int rank, ranks, values[2] = {0};
	int steps = argc > 2 ? atoi(argv[2]) : 20;
	starpu_data_handle_t mine, halo;
	if (argc < 2 || starpu_mpi_init_conf(&argc, &argv, 1, MPI_COMM_WORLD, NULL))
		return 1;
	starpu_mpi_comm_rank(MPI_COMM_WORLD, &rank);
	starpu_mpi_comm_size(MPI_COMM_WORLD, &ranks);
	starpu_variable_data_register(&mine, STARPU_MAIN_RAM, (uintptr_t)&values[0], sizeof(int));
	starpu_data_set_name(mine, "mine");
	starpu_variable_data_register(&halo, STARPU_MAIN_RAM, (uintptr_t)&values[1], sizeof(int));
	starpu_data_set_name(halo, "halo");
	int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
	int milliseconds = rank == 2 && IS("slowrank") ? 200 : 50;
	int tasks = rank == 2 && IS("morework") ? 4 : 1;
	starpu_mpi_barrier(MPI_COMM_WORLD);
	if (rank == 2 && IS("latestart"))
		sleep(2);

	for (int step = 0; step < steps; step++) {
		int bad = rank == 2 && step == 5;
		if (bad && IS("elsewhere"))
			wait_for_input();
		starpu_iteration_push(step);
		if (!(bad && (IS("nosend") || IS("blocking"))))
			starpu_mpi_isend_detached(mine, next, bad && IS("badtag") ? 999 : 100 + step, MPI_COMM_WORLD, NULL, NULL);
		if (IS("blocking"))
			starpu_mpi_recv(halo, previous, 100 + step, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		else
			starpu_mpi_irecv_detached(halo, previous, 100 + step, MPI_COMM_WORLD, NULL, NULL);
		if (IS("shared"))
			tasks = step % 4 ? 2 : 1;
		int time = bad && IS("stucktask") ? -1 : milliseconds;
		for (int i = 0; i < tasks; i++)
			starpu_task_insert(&codelet, STARPU_RW, mine, STARPU_R, halo, STARPU_VALUE, &time, sizeof time, 0);
		starpu_iteration_pop();
	}
	starpu_mpi_wait_for_all(MPI_COMM_WORLD);
	starpu_data_unregister(mine);
	starpu_data_unregister(halo);
	starpu_mpi_shutdown();
	return rank == 2 && IS("fail") ? 3 : 0;
}
