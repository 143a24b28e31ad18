/* A StarPU job with one chosen illness, for four CPU workers. Its tasks sleep, so it needs no cores.
 *
 * usage: sick-job ILLNESS [FOLDER]
 *
 * The illnesses that move data keep it in FOLDER, and want STARPU_LIMIT_CPU_MEM=4 where they say so.
 */
#define _GNU_SOURCE
#include <sched.h>
#include <starpu.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MS = 1000, BLOCKS = 24, BLOCK_BYTES = 256 << 10 };

static int task_time[STARPU_NMAXWORKERS], read_time;
static const char *folder;

static void work(void *buffers[], void *arg)
{
	usleep(task_time[starpu_worker_get_id()]);
}

static struct starpu_codelet codelet = {.cpu_funcs = {work}, .nbuffers = STARPU_VARIABLE_NBUFFERS, .name = "work"};

static void set_task_time(int microseconds)
{
	for (int worker = 0; worker < STARPU_NMAXWORKERS; worker++)
		task_time[worker] = microseconds;
}

static void submit(int tasks)
{
	while (tasks--)
		starpu_task_insert(&codelet, 0);
}

static void healthy(void)
{
	submit(200);
}

static void submission(void)
{
	for (int i = 0; i < 40; i++) {
		submit(1);
		usleep(40 * MS);
	}
}

static void serial_phase(void)
{
	submit(200);
	starpu_task_wait_for_all();
	usleep(200 * MS);
	submit(4);
}

static void synchronisation(void)
{
	for (int i = 0; i < 40; i++) {
		submit(1);
		starpu_task_wait_for_all();
	}
}

static void imbalance(void)
{
	for (int i = 0; i < 40; i++)
		starpu_task_insert(&codelet, STARPU_EXECUTE_ON_WORKER, 0, 0);
}

static void low_parallelism(void)
{
	starpu_data_handle_t chain;
	starpu_void_data_register(&chain);
	for (int i = 0; i < 40; i++)
		starpu_task_insert(&codelet, STARPU_RW, chain, 0);
	starpu_data_unregister_submit(chain);
}

static void dawdle(void *arg)
{
	usleep(40 * MS);
}

static void overhead(void)
{
	for (int i = 0; i < 80; i++)
		starpu_task_insert(&codelet, STARPU_CALLBACK, dawdle, 0);
}

static void slow_worker(void)
{
	task_time[2] *= 2;
	submit(200);
}

/* Worker 3 is 20 times faster, like a GPU, and gets no more tasks than the others. */
static void misplaced_tasks(void)
{
	task_time[3] /= 20;
	for (int i = 0; i < 160; i++)
		starpu_task_insert(&codelet, STARPU_EXECUTE_ON_WORKER, i % 4, 0);
}

static void compute(void *buffers[], void *arg)
{
	for (volatile int i = 0; i < 5000000; i++)
		;
}

/* The only illness whose tasks compute. */
static void oversubscribed(void)
{
	static struct starpu_codelet computing = {.cpu_funcs = {compute}, .name = "compute"};
	for (int i = 0; i < 10000; i++)
		starpu_task_insert(&computing, 0);
}

/* To be called before the workers exist, which then inherit it. */
static void keep_to_one_core(void)
{
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof one, &one);
}

/* Ten tasks wait for a tag that nothing notifies. */
static void deadlock(void)
{
	submit(20);
	for (starpu_tag_t tag = 1; tag <= 10; tag++) {
		starpu_tag_declare_deps(tag, 1, (starpu_tag_t)99);
		starpu_task_insert(&codelet, STARPU_TAG, tag, 0);
	}
}

static int slow_read(void *base, void *object, void *buffer, off_t offset, size_t size)
{
	usleep(read_time);
	return starpu_disk_unistd_ops.read(base, object, buffer, offset, size);
}

/* Reads each block of a file on a disk with the given delay, `rounds` times over. */
static void read_blocks(int rounds, int delay)
{
	static struct starpu_disk_ops disk_ops;
	disk_ops = starpu_disk_unistd_ops;
	disk_ops.read = slow_read;
	disk_ops.async_read = NULL;
	disk_ops.async_full_read = NULL;
	int disk = starpu_disk_register(&disk_ops, (void *)folder, 128 << 20);
	read_time = delay;

	starpu_data_handle_t blocks[BLOCKS];
	for (int i = 0; i < BLOCKS; i++) {
		uintptr_t block = starpu_malloc_on_node(disk, BLOCK_BYTES);
		starpu_vector_data_register(&blocks[i], disk, block, BLOCK_BYTES, 1);
	}
	for (int i = 0; i < rounds * BLOCKS; i++)
		starpu_task_insert(&codelet, STARPU_R, blocks[i % BLOCKS], 0);
	starpu_task_wait_for_all();
	for (int i = 0; i < BLOCKS; i++)
		starpu_data_unregister(blocks[i]);
}

static void transfers(void)
{
	read_blocks(1, 200 * MS);
}

/* Wants the memory limit. */
static void memory_pressure(void)
{
	set_task_time(200 * MS);
	read_blocks(4, 0);
}

/* Wants the memory limit. */
static void thrashing(void)
{
	read_blocks(4, 60 * MS);
}

#define ILLNESS(name) {#name, name}
static const struct {
	const char *name;
	void (*run)(void);
} illnesses[] = {
	ILLNESS(healthy), ILLNESS(submission), ILLNESS(synchronisation), ILLNESS(imbalance),
	ILLNESS(low_parallelism), ILLNESS(overhead), ILLNESS(slow_worker), ILLNESS(misplaced_tasks),
	ILLNESS(deadlock), ILLNESS(transfers), ILLNESS(memory_pressure), ILLNESS(thrashing),
	ILLNESS(serial_phase), ILLNESS(oversubscribed),
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < sizeof illnesses / sizeof *illnesses; i++) {
		if (strcmp(argv[1], illnesses[i].name))
			continue;
		folder = argc > 2 ? argv[2] : ".";
		set_task_time(40 * MS);
		if (illnesses[i].run == oversubscribed)
			keep_to_one_core();
		if (starpu_init(NULL))
			return 1;
		illnesses[i].run();
		starpu_task_wait_for_all();
		starpu_shutdown();
		return 0;
	}
	fprintf(stderr, "usage: sick-job ILLNESS [FOLDER]\n");
	return 2;
}
