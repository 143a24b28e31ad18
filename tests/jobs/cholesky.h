/* The task graph of a tiled Cholesky factorisation. Its kernels only sleep. */
#include <starpu.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SIDE = 32 };

static int tiles;
static long microseconds;
static starpu_data_handle_t *handles;

#define TILE(row, column) handles[(row) * tiles + (column)]

static void kernel(void *buffers[], void *arg)
{
	if (microseconds)
		usleep(microseconds);
}

#define CODELET(id, rgb, count, ...) \
	static struct starpu_perfmodel id##_model = {.type = STARPU_HISTORY_BASED, .symbol = #id}; \
	static struct starpu_codelet id = {.cpu_funcs = {kernel}, .name = #id, .model = &id##_model, \
					   .color = rgb, .nbuffers = count, .modes = {__VA_ARGS__}}

CODELET(potrf, 0xffff00, 1, STARPU_RW);
CODELET(trsm, 0x8080ff, 2, STARPU_R, STARPU_RW);
CODELET(syrk, 0x00ff00, 2, STARPU_R, STARPU_RW);
CODELET(gemm, 0x00c000, 3, STARPU_R, STARPU_R, STARPU_RW);

/* A tile that is not local has no memory until StarPU needs a copy. */
static void register_tile(int row, int column, int local)
{
	char name[32];
	void *memory = local ? calloc(SIDE * SIDE, sizeof(float)) : NULL;
	starpu_matrix_data_register(&TILE(row, column), local ? STARPU_MAIN_RAM : -1, (uintptr_t)memory,
				    SIDE, SIDE, SIDE, sizeof(float));
	snprintf(name, sizeof name, "A_%d_%d", row, column);
	starpu_data_set_name(TILE(row, column), name);
	starpu_data_set_coordinates(TILE(row, column), 2, column, row);
}

static void unregister_tiles(void)
{
	for (int row = 0; row < tiles; row++)
		for (int column = 0; column <= row; column++)
			starpu_data_unregister(TILE(row, column));
}

/* The including file defines INSERT, which takes starpu_task_insert's arguments. */
#define TASK(codelet, cubes, row, column, ...) \
	INSERT(&codelet, __VA_ARGS__, STARPU_RW, TILE(row, column), STARPU_FLOPS, (double)(cubes) * SIDE * SIDE * SIDE, \
	       STARPU_TAG_ONLY, (starpu_tag_t)((step * tiles + (row)) * tiles + (column) + 1), 0)

static void submit_factorisation(void)
{
	for (int step = 0; step < tiles; step++) {
		starpu_iteration_push(step);
		TASK(potrf, 0.25, step, step, STARPU_PRIORITY, 2);
		for (int row = step + 1; row < tiles; row++)
			TASK(trsm, 1, row, step, STARPU_PRIORITY, 1, STARPU_R, TILE(step, step));
		for (int row = step + 1; row < tiles; row++) {
			TASK(syrk, 1, row, row, STARPU_R, TILE(row, step));
			for (int column = step + 1; column < row; column++)
				TASK(gemm, 2, row, column, STARPU_R, TILE(row, step), STARPU_R, TILE(column, step));
		}
		starpu_iteration_pop();
	}
}

static void read_arguments(int argc, char **argv)
{
	if (argc < 3) {
		fprintf(stderr, "usage: %s TILES MICROSECONDS\n", argv[0]);
		exit(2);
	}
	tiles = atoi(argv[1]);
	microseconds = atol(argv[2]);
	handles = calloc(tiles * tiles, sizeof *handles);
}
