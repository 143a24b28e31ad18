/* A job whose data does not fit in its memory, so that StarPU moves it to and from a disk.
 *
 * usage: out-of-core BLOCKS KILOBYTES PASSES [MICROSECONDS]
 *
 * Runs one "fill" task a block, then PASSES "update" tasks a block, within 1 MiB of memory.
 * The disk is a temporary folder in $TMPDIR. At the end it prints StarPU's own bus statistics,
 * one line for each pair of memory nodes: "bus SOURCE DESTINATION BYTES TRANSFERS".
 * Reading them resets them, so STARPU_BUS_STATS shows zeros.
 */
#include <starpu.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long microseconds;

static void touch(void *buffers[], void *arg)
{
	memset((void *)STARPU_VECTOR_GET_PTR(buffers[0]), 1, STARPU_VECTOR_GET_NX(buffers[0]));
	if (microseconds)
		usleep(microseconds);
}

static struct starpu_codelet fill = {.cpu_funcs = {touch}, .nbuffers = 1, .modes = {STARPU_W}, .name = "fill"};
static struct starpu_codelet update = {.cpu_funcs = {touch}, .nbuffers = 1, .modes = {STARPU_RW}, .name = "update"};

static void print_bus_statistics(void)
{
	for (int bus = 0; bus < starpu_bus_get_count(); bus++) {
		struct starpu_profiling_bus_info info;
		starpu_bus_get_profiling_info(bus, &info);
		printf("bus %d %d %lld %d\n", starpu_bus_get_src(bus), starpu_bus_get_dst(bus),
		       (long long)info.transferred_bytes, info.transfer_count);
	}
}

int main(int argc, char **argv)
{
	if (argc < 4) {
		fprintf(stderr, "usage: %s BLOCKS KILOBYTES PASSES [MICROSECONDS]\n", argv[0]);
		return 2;
	}
	long blocks = atol(argv[1]), bytes = atol(argv[2]) * 1024, passes = atol(argv[3]);
	microseconds = argc > 4 ? atol(argv[4]) : 0;

	char disk[4096];
	snprintf(disk, sizeof disk, "%s/out-of-core-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
	if (!mkdtemp(disk))
		return 1;
	setenv("STARPU_DISK_SWAP", disk, 0);
	setenv("STARPU_DISK_SWAP_BACKEND", "unistd", 0);
	setenv("STARPU_LIMIT_CPU_MEM", "1", 0);
	setenv("STARPU_PROFILING", "1", 0);
	if (starpu_init(NULL))
		return 1;

	starpu_data_handle_t *handles = calloc(blocks, sizeof *handles);
	for (long block = 0; block < blocks; block++)
		starpu_vector_data_register(&handles[block], -1, 0, bytes, 1);
	for (long pass = 0; pass <= passes; pass++) {
		struct starpu_codelet *codelet = pass ? &update : &fill;
		for (long block = 0; block < blocks; block++)
			starpu_task_insert(codelet, codelet->modes[0], handles[block], 0);
		starpu_task_wait_for_all();
	}
	for (long block = 0; block < blocks; block++)
		starpu_data_unregister(handles[block]);
	print_bus_statistics();
	starpu_shutdown();
	rmdir(disk);
	return 0;
}
