/* Tasks that each add to two blocks of a row with STARPU_COMMUTE. They take their locks one by one, and
 * hold the first while they wait for the second. With an arbiter, they take both at once.
 *
 * usage: commute-locks [arbiter]
 */
#include <starpu.h>
#include <unistd.h>

enum { BLOCKS = 16, ROUNDS = 8 };

static void add(void *buffers[], void *arg) { usleep(10000); }
static struct starpu_codelet add_codelet = {.cpu_funcs = {add}, .nbuffers = STARPU_VARIABLE_NBUFFERS, .name = "add"};

int main(int argc, char **argv)
{
	static int values[BLOCKS];
	starpu_data_handle_t blocks[BLOCKS];

	if (starpu_init(NULL))
		return 2;
	starpu_arbiter_t arbiter = starpu_arbiter_create();
	for (int i = 0; i < BLOCKS; i++) {
		starpu_variable_data_register(&blocks[i], STARPU_MAIN_RAM, (uintptr_t)&values[i], sizeof(int));
		if (argc > 1)
			starpu_data_assign_arbiter(blocks[i], arbiter);
	}
	for (int i = 0; i + 1 < BLOCKS; i++)
		for (int round = 0; round < ROUNDS; round++)
			starpu_task_insert(&add_codelet, STARPU_RW | STARPU_COMMUTE, blocks[BLOCKS - 2 - i],
					   STARPU_RW | STARPU_COMMUTE, blocks[BLOCKS - 1 - i], 0);
	starpu_task_wait_for_all();
	for (int i = 0; i < BLOCKS; i++)
		starpu_data_unregister(blocks[i]);
	starpu_arbiter_destroy(arbiter);
	starpu_shutdown();
	return 0;
}
