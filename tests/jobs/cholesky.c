/* A tiled Cholesky with flops, colours, priorities, tags, iterations and named data.
 *
 * usage: cholesky TILES MICROSECONDS
 *
 * With N tiles a side it runs N potrf, N(N-1)/2 trsm, as many syrk, and N(N-1)(N-2)/6 gemm.
 */
#define INSERT starpu_task_insert
#include "cholesky.h"

int main(int argc, char **argv)
{
	read_arguments(argc, argv);
	if (starpu_init(NULL))
		return 1;
	for (int row = 0; row < tiles; row++)
		for (int column = 0; column <= row; column++)
			register_tile(row, column, 1);
	starpu_fxt_trace_user_event_string("factorisation");
	submit_factorisation();
	starpu_task_wait_for_all();
	starpu_fxt_trace_user_event(42);
	unregister_tiles();
	starpu_shutdown();
	return 0;
}
