/* A StarPU job with one chosen illness, for four CPU workers. Its tasks sleep, so it needs no cores.
 *
 * usage: sick-job ILLNESS[_cured] [FOLDER]
 *
 * With _cured, it does the same work and follows the advice. Where that is a setting, nothing changes here.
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
static int cured;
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

static void nap(void *buffers[], void *arg)
{
	int milliseconds;
	starpu_codelet_unpack_args(arg, &milliseconds);
	usleep(milliseconds * MS);
}

static struct starpu_codelet timed = {.cpu_funcs = {nap}, .nbuffers = STARPU_VARIABLE_NBUFFERS, .name = "work"};

#define TAKES(milliseconds) STARPU_VALUE, &(int){milliseconds}, sizeof(int)

static void submit_timed(int tasks, const char *name, int milliseconds)
{
	while (tasks--)
		starpu_task_insert(&timed, STARPU_NAME, name, TAKES(milliseconds), 0);
}

/* The application's own work, in pieces of 40 ms. The cure makes a task of each. */
static void prepare(int pieces)
{
	if (cured)
		submit_timed(pieces, "prepare", 40);
	else
		usleep(pieces * 40 * MS);
}

static void healthy(void)
{
	submit(200);
}

static void submission(void)
{
	for (int i = 0; i < 40; i++) {
		submit(1);
		prepare(1);
	}
}

static void serial_phase(void)
{
	submit(200);
	starpu_task_wait_for_all();
	usleep(200 * MS);
	submit(4);
}

/* The serial phase is 40% of this run, and 9% of the one above. */
static void serial(void)
{
	submit(72);
	starpu_task_wait_for_all();
	prepare(24);
	starpu_task_wait_for_all();
	submit(72);
}

static void synchronisation(void)
{
	for (int i = 0; i < 40; i++) {
		submit(1);
		if (!cured)
			starpu_task_wait_for_all();
	}
}

static void imbalance(void)
{
	if (cured)
		submit(40);
	else
		for (int i = 0; i < 40; i++)
			starpu_task_insert(&codelet, STARPU_EXECUTE_ON_WORKER, 0, 0);
}

/* Forty steps over one block, or over its four quarters. */
static void low_parallelism(void)
{
	starpu_data_handle_t blocks[4];
	int count = cured ? 4 : 1;
	set_task_time(40 * MS / count);
	for (int i = 0; i < count; i++)
		starpu_void_data_register(&blocks[i]);
	for (int i = 0; i < 40 * count; i++)
		starpu_task_insert(&codelet, STARPU_RW, blocks[i % count], 0);
	for (int i = 0; i < count; i++)
		starpu_data_unregister_submit(blocks[i]);
}

static void dawdle(void *arg)
{
	usleep(40 * MS);
}

static void submit_dawdling(void *arg)
{
	submit_timed(1, "dawdle", 40);
}

static void overhead(void)
{
	for (int i = 0; i < 80; i++)
		starpu_task_insert(&codelet, STARPU_CALLBACK, cured ? submit_dawdling : dawdle, 0);
}

static void slow_worker(void)
{
	if (!cured)
		task_time[2] *= 2;
	submit(200);
}

/* Either half has four batches: with the default thresholds, a batch is 2 s and 20 tasks or more. */
static void slowdown(void)
{
	submit_timed(220, "work", 150);
	starpu_task_wait_for_all();
	submit_timed(120, "work", cured ? 150 : 300);
}

/* A healthy phase, and then a chain that lasts as long. */
static void two_phases(void)
{
	starpu_data_handle_t chain;
	starpu_void_data_register(&chain);
	submit_timed(60, "assemble", 100);
	starpu_task_wait_for_all();
	for (int i = 0; i < 145; i++)
		starpu_task_insert(&timed, STARPU_NAME, "solve", STARPU_RW, chain, TAKES(10), 0);
	starpu_data_unregister_submit(chain);
}

/* Tracing is off for 0.8 s in the middle of the one long task, while no other runs. */
static void across_pause(void)
{
	submit_timed(20, "work", 100);
	starpu_task_wait_for_all();
	submit_timed(1, "work", 2000);
	submit_timed(12, "work", 100);
	usleep(600 * MS);
	starpu_fxt_stop_profiling();
	usleep(800 * MS);
	starpu_fxt_start_profiling();
	submit_timed(12, "work", 100);
	starpu_task_wait_for_all();
	submit_timed(20, "work", 100);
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

/* The only illness whose tasks compute. It wants two workers, and its cure two cores. */
static void oversubscribed(void)
{
	static struct starpu_codelet computing = {.cpu_funcs = {compute}, .name = "compute"};
	for (int i = 0; i < (getenv("TASKS") ? atoi(getenv("TASKS")) : 10000); i++)
		starpu_task_insert(&computing, 0);
}

static void untraced(void)
{
	if (cured)
		starpu_fxt_start_profiling();
	submit(40);
}

/* A chain of tasks that are too short to be split. The cure is STARPU_NCPU=1. */
static void short_chain(void)
{
	starpu_data_handle_t chain;
	set_task_time(1);
	starpu_void_data_register(&chain);
	for (int i = 0; i < 3000; i++)
		starpu_task_insert(&codelet, STARPU_RW, chain, 0);
	starpu_data_unregister_submit(chain);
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

/* Reads each block `rounds` times over. They lie in memory, or in a file on a disk with the given delay. */
static void read_blocks(int rounds, int delay, int in_memory)
{
	static struct starpu_disk_ops disk_ops;
	disk_ops = starpu_disk_unistd_ops;
	disk_ops.read = slow_read;
	disk_ops.async_read = NULL;
	disk_ops.async_full_read = NULL;
	int disk = starpu_disk_register(&disk_ops, (void *)folder, 128 << 20);
	int home = in_memory ? STARPU_MAIN_RAM : disk;
	read_time = delay;

	starpu_data_handle_t blocks[BLOCKS];
	for (int i = 0; i < BLOCKS; i++) {
		uintptr_t block = starpu_malloc_on_node(home, BLOCK_BYTES);
		starpu_vector_data_register(&blocks[i], home, block, BLOCK_BYTES, 1);
	}
	for (int i = 0; i < rounds * BLOCKS; i++)
		starpu_task_insert(&codelet, STARPU_R, blocks[i % BLOCKS], 0);
	starpu_task_wait_for_all();
	for (int i = 0; i < BLOCKS; i++)
		starpu_data_unregister(blocks[i]);
}

static void transfers(void)
{
	read_blocks(1, 200 * MS, cured);
}

/* Wants the memory limit. */
static void memory_pressure(void)
{
	set_task_time(200 * MS);
	read_blocks(4, 0, 0);
}

/* Wants the memory limit. */
static void thrashing(void)
{
	read_blocks(4, 60 * MS, 0);
}

#define ILLNESS(name) {#name, name}
static const struct {
	const char *name;
	void (*run)(void);
} illnesses[] = {
	ILLNESS(healthy), ILLNESS(submission), ILLNESS(synchronisation), ILLNESS(imbalance),
	ILLNESS(low_parallelism), ILLNESS(overhead), ILLNESS(slow_worker), ILLNESS(misplaced_tasks),
	ILLNESS(deadlock), ILLNESS(transfers), ILLNESS(memory_pressure), ILLNESS(thrashing),
	ILLNESS(serial_phase), ILLNESS(oversubscribed), ILLNESS(serial), ILLNESS(slowdown),
	ILLNESS(two_phases), ILLNESS(across_pause), ILLNESS(untraced), ILLNESS(short_chain),
};

int main(int argc, char **argv)
{
	char *suffix = argc > 1 ? strstr(argv[1], "_cured") : NULL;
	cured = suffix != NULL;
	if (cured)
		*suffix = '\0';
	for (size_t i = 0; argc > 1 && i < sizeof illnesses / sizeof *illnesses; i++) {
		if (strcmp(argv[1], illnesses[i].name))
			continue;
		folder = argc > 2 ? argv[2] : ".";
		set_task_time(40 * MS);
		if (illnesses[i].run == oversubscribed && !cured)
			keep_to_one_core();
		if (illnesses[i].run == untraced)
			starpu_fxt_autostart_profiling(0);
		if (starpu_init(NULL))
			return 1;
		illnesses[i].run();
		starpu_task_wait_for_all();
		starpu_shutdown();
		return 0;
	}
	fprintf(stderr, "usage: sick-job ILLNESS[_cured] [FOLDER]\n");
	return 2;
}
