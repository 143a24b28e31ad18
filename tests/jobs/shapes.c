/* Task graphs of different shapes. Their tasks sleep, so any number of workers needs no cores.
 *
 * usage: shapes SHAPE [FACTOR]
 *
 * Tasks called "main" take 24 ms divided by FACTOR, and those called "side" take 10 ms.
 */
#include <starpu.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SIDE = 12, MAIN_MICROSECONDS = 24000, SIDE_MICROSECONDS = 10000 };

static double factor = 1;
static starpu_data_handle_t cells[SIDE][SIDE];

static void main_kernel(void *buffers[], void *arg)
{
	usleep(MAIN_MICROSECONDS / factor);
}

static void side_kernel(void *buffers[], void *arg)
{
	usleep(SIDE_MICROSECONDS);
}

static struct starpu_codelet big = {.cpu_funcs = {main_kernel}, .nbuffers = STARPU_VARIABLE_NBUFFERS, .name = "main"};
static struct starpu_codelet small = {.cpu_funcs = {side_kernel}, .nbuffers = STARPU_VARIABLE_NBUFFERS, .name = "side"};

/* A tiled Cholesky, whose panels have the higher priority. */
static void cholesky(void)
{
	enum { TILES = 9 };
	for (int step = 0; step < TILES; step++) {
		starpu_task_insert(&small, STARPU_PRIORITY, 2, STARPU_RW, cells[step][step], 0);
		for (int row = step + 1; row < TILES; row++)
			starpu_task_insert(&small, STARPU_PRIORITY, 1, STARPU_R, cells[step][step], STARPU_RW, cells[row][step], 0);
		for (int row = step + 1; row < TILES; row++)
			for (int column = step + 1; column <= row; column++)
				starpu_task_insert(&big, STARPU_R, cells[row][step], STARPU_R, cells[column][step], STARPU_RW, cells[row][column], 0);
	}
}

static void wavefront(void)
{
	for (int row = 1; row < SIDE; row++)
		for (int column = 1; column < SIDE; column++)
			starpu_task_insert(row % 3 ? &big : &small, STARPU_R, cells[row - 1][column], STARPU_R, cells[row][column - 1], STARPU_RW, cells[row][column], 0);
}

/* The application waits after each round, and then works on its own. */
static void fork_join(void)
{
	for (int round = 0; round < 5; round++) {
		for (int i = 0; i < 24; i++)
			starpu_task_insert(&big, 0);
		starpu_task_wait_for_all();
		starpu_task_insert(&small, STARPU_RW, cells[0][0], 0);
		starpu_data_acquire(cells[0][0], STARPU_R);
		starpu_data_release(cells[0][0]);
		usleep(30000);
	}
}

/* Sums of 64 leaves, which the application submits slowly. */
static void tree(void)
{
	starpu_data_handle_t leaves[64];
	for (int i = 0; i < 64; i++) {
		leaves[i] = cells[i / SIDE][i % SIDE];
		starpu_task_insert(&big, STARPU_RW, leaves[i], 0);
		usleep(3000);
	}
	for (int stride = 1; stride < 64; stride *= 2)
		for (int i = 0; i < 64; i += 2 * stride)
			starpu_task_insert(&small, STARPU_RW, leaves[i], STARPU_R, leaves[i + stride], 0);
}

/* No task depends on another, but each takes one of six locks. */
static void locks(void)
{
	for (int i = 0; i < 120; i++)
		starpu_task_insert(i % 5 ? &big : &small, STARPU_RW | STARPU_COMMUTE, cells[0][i % 6], 0);
}

#define SHAPE(name) {#name, name}
static const struct {
	const char *name;
	void (*submit)(void);
} shapes[] = {SHAPE(cholesky), SHAPE(wavefront), SHAPE(fork_join), SHAPE(tree), SHAPE(locks)};

int main(int argc, char **argv)
{
	if (argc < 2 || starpu_init(NULL))
		return 1;
	if (argc > 2)
		factor = atof(argv[2]);
	for (int i = 0; i < SIDE * SIDE; i++)
		starpu_void_data_register(&cells[i / SIDE][i % SIDE]);
	for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
		if (!strcmp(argv[1], shapes[i].name))
			shapes[i].submit();
	starpu_task_wait_for_all();
	for (int i = 0; i < SIDE * SIDE; i++)
		starpu_data_unregister(cells[i / SIDE][i % SIDE]);
	starpu_shutdown();
	return 0;
}
