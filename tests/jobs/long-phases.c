/* An iterative job for eight workers, which never hangs. Its tasks sleep. It stands for a job of
 * 13 minutes, and runs 20 times as fast: the times below are those of the long one.
 *
 * usage: long-phases ITERATIONS [steady]
 *
 * After 15 s of start-up, each iteration is 16 s of parallel "assemble" and then 12 s of a serial
 * "solve" chain, which is the permanent loss. Unless it is steady:
 *  - iterations 3 and 12 end with one "checkpoint" task of 45 s;
 *  - in iteration 6 one "assemble" task takes 20 s (tag 0x600);
 *  - after iteration 8 the main thread holds a handle for 75 s, with a task pending;
 *  - from iteration 14 on, "assemble" takes twice as long on every worker.
 */
#include <starpu.h>
#include <stdlib.h>
#include <unistd.h>

enum { SPEED = 20, BLOCKS = 32, ASSEMBLIES = 160, SOLVES = 60 };

static void pass(int milliseconds)
{
	usleep(milliseconds * 1000 / SPEED);
}

static void nap(void *buffers[], void *arg)
{
	int milliseconds;
	starpu_codelet_unpack_args(arg, &milliseconds);
	pass(milliseconds);
}

#define CODELET(id) static struct starpu_codelet id = {.cpu_funcs = {nap}, .nbuffers = STARPU_VARIABLE_NBUFFERS, .name = #id}
#define TAKES(milliseconds) STARPU_VALUE, &(int){milliseconds}, sizeof(int)

CODELET(assemble);
CODELET(solve);
CODELET(checkpoint);

int main(int argc, char **argv)
{
	static int values[BLOCKS + 1];
	starpu_data_handle_t blocks[BLOCKS], solution;
	if (argc < 2 || starpu_init(NULL))
		return 1;
	int eventful = argc < 3;
	for (int i = 0; i < BLOCKS; i++)
		starpu_variable_data_register(&blocks[i], STARPU_MAIN_RAM, (uintptr_t)&values[i], sizeof(int));
	starpu_variable_data_register(&solution, STARPU_MAIN_RAM, (uintptr_t)&values[BLOCKS], sizeof(int));
	pass(15000);

	for (int iteration = 0; iteration < atoi(argv[1]); iteration++) {
		int event = eventful ? iteration : -1;
		starpu_iteration_push(iteration);
		starpu_fxt_trace_user_event_string("assemble");
		for (int i = 0; i < ASSEMBLIES; i++) {
			int time = event == 6 && i == ASSEMBLIES - 1 ? 20000 : event >= 14 ? 1600 : 800;
			starpu_task_insert(&assemble, STARPU_RW, blocks[i % BLOCKS], TAKES(time),
					   STARPU_TAG_ONLY, (starpu_tag_t)iteration << 8, 0);
		}
		starpu_task_wait_for_all();
		starpu_fxt_trace_user_event_string("solve");
		for (int i = 0; i < SOLVES; i++)
			starpu_task_insert(&solve, STARPU_RW, solution, TAKES(200), 0);
		if (event == 3 || event == 12)
			starpu_task_insert(&checkpoint, STARPU_R, solution, TAKES(45000), 0);
		starpu_task_wait_for_all();
		if (event == 8) {
			starpu_data_acquire(solution, STARPU_R);
			starpu_task_insert(&solve, STARPU_RW, solution, TAKES(200), 0);
			pass(75000);
			starpu_data_release(solution);
		}
		starpu_iteration_pop();
	}
	starpu_task_wait_for_all();
	for (int i = 0; i < BLOCKS; i++)
		starpu_data_unregister(blocks[i]);
	starpu_data_unregister(solution);
	starpu_shutdown();
	return 0;
}
