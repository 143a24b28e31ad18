/* A StarPU job that hangs for ever after 20 good tasks. Its tasks sleep.
 *
 * usage: hang MODE [cured]
 *
 * With "cured" it follows the advice, and ends.
 *
 * tag        "update" (tag 0x2a) depends on tag 0xdead, which no task carries
 * acquire    main acquires the handle "pressure" and never releases it; "update" tasks wait for it
 * tagwait    main waits for tag 0xbeef, which depends on 0xdead; no task is pending
 * reacquire  main acquires "pressure" twice; no task is pending
 * cycle      "update" tags 1 and 2 depend on each other
 * paused     starpu_pause() without starpu_resume(); tasks are ready, and no worker takes them
 * lock       main locks a mutex twice; no task is pending, and the graph shows nothing
 *
 * Two more modes never end either, but do not hang:
 *
 * output     main holds "pressure" and writes, while "update" tasks wait for it
 * save       the first "save" task writes
 */
#include <pthread.h>
#include <starpu.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int cured;

static void nap(void *buffers[], void *arg)
{
	usleep(20000);
}

static void keep_writing(void *buffers[], void *arg)
{
	FILE *file = tmpfile();
	while (file && fputs("a line\n", file) >= 0 && !fflush(file) && !cured)
		usleep(10000);
}

static struct starpu_codelet warm = {.cpu_funcs = {nap}, .name = "warm"};
static struct starpu_codelet save = {.cpu_funcs = {keep_writing}, .nbuffers = 1, .modes = {STARPU_R}, .name = "save"};
static struct starpu_codelet update = {.cpu_funcs = {nap}, .nbuffers = 1, .modes = {STARPU_RW}, .name = "update"};

#define IS(mode) !strcmp(argv[1], mode)

int main(int argc, char **argv)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	int value = 0;
	starpu_data_handle_t pressure;
	if (argc < 2 || starpu_init(NULL))
		return 1;
	cured = argc > 2;
	starpu_variable_data_register(&pressure, STARPU_MAIN_RAM, (uintptr_t)&value, sizeof value);
	starpu_data_set_name(pressure, "pressure");
	for (int i = 0; i < 20; i++)
		starpu_task_insert(&warm, 0);
	starpu_task_wait_for_all();

	if (cured && (IS("tag") || IS("tagwait")))
		starpu_task_insert(&warm, STARPU_TAG, (starpu_tag_t)0xdead, 0);
	if (IS("tag")) {
		starpu_tag_declare_deps(0x2a, 1, (starpu_tag_t)0xdead);
		starpu_task_insert(&update, STARPU_RW, pressure, STARPU_TAG, (starpu_tag_t)0x2a, 0);
	} else if (IS("acquire") || IS("output")) {
		starpu_data_acquire(pressure, STARPU_RW);
	} else if (IS("tagwait")) {
		starpu_tag_declare_deps(0xbeef, 1, (starpu_tag_t)0xdead);
		if (cured)
			starpu_task_insert(&warm, STARPU_TAG, (starpu_tag_t)0xbeef, 0);
		starpu_tag_wait(0xbeef);
	} else if (IS("reacquire")) {
		starpu_data_acquire(pressure, STARPU_RW);
		if (cured)
			starpu_data_release(pressure);
		starpu_data_acquire(pressure, STARPU_RW);
	} else if (IS("cycle")) {
		if (!cured)
			starpu_tag_declare_deps(1, 1, (starpu_tag_t)2);
		starpu_task_insert(&update, STARPU_RW, pressure, STARPU_TAG, (starpu_tag_t)1, 0);
		starpu_task_insert(&update, STARPU_RW, pressure, STARPU_TAG, (starpu_tag_t)2, 0);
	} else if (IS("paused")) {
		starpu_pause();
	} else if (IS("lock")) {
		pthread_mutex_lock(&mutex);
		if (cured)
			pthread_mutex_unlock(&mutex);
		pthread_mutex_lock(&mutex);
	} else if (IS("save")) {
		starpu_task_insert(&save, STARPU_R, pressure, 0);
	}
	for (int i = 0; i < 10; i++)
		starpu_task_insert(&update, STARPU_RW, pressure, 0);
	if (cured && (IS("acquire") || IS("reacquire")))
		starpu_data_release(pressure);
	if (cured && IS("paused"))
		starpu_resume();
	if (IS("output"))
		keep_writing(NULL, NULL);
	starpu_task_wait_for_all();
	starpu_shutdown();
	return 0;
}
