/* The tiled Cholesky of cholesky.c, with one kernel that takes another time than the rest.
 *
 * usage: uneven-cholesky TILES MICROSECONDS [KERNEL MICROSECONDS]
 */
#define INSERT starpu_task_insert
#include "cholesky.h"
#include <string.h>

static long other_microseconds;

static void other_kernel(void *buffers[], void *arg)
{
	usleep(other_microseconds);
}

int main(int argc, char **argv)
{
	struct starpu_codelet *codelets[] = {&potrf, &trsm, &syrk, &gemm};
	read_arguments(argc, argv);
	for (int i = 0; i < 4 && argc > 4; i++)
		if (!strcmp(codelets[i]->name, argv[3])) {
			codelets[i]->cpu_funcs[0] = other_kernel;
			other_microseconds = atol(argv[4]);
		}
	if (starpu_init(NULL))
		return 1;
	for (int row = 0; row < tiles; row++)
		for (int column = 0; column <= row; column++)
			register_tile(row, column, 1);
	submit_factorisation();
	starpu_task_wait_for_all();
	unregister_tiles();
	starpu_shutdown();
	return 0;
}
