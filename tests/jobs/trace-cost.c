/* Independent tasks of one length, to show what tracing itself costs.
 *
 * usage: trace-cost spin|sleep TASKS MICROSECONDS [MILLISECONDS_PER_MEGABYTE]
 *
 * The last argument slows the trace's disk down. Link with -rdynamic, so that FxT calls this write().
 */
#define _GNU_SOURCE
#include <limits.h>
#include <starpu.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int microseconds, milliseconds_per_megabyte;

static int is_trace(int file)
{
	char link[32], path[PATH_MAX] = "";
	snprintf(link, sizeof link, "/proc/self/fd/%d", file);
	return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "prof_file");
}

ssize_t write(int file, const void *bytes, size_t size)
{
	size_t delay = size * milliseconds_per_megabyte / 1000;
	if (delay && is_trace(file))
		usleep(delay);
	return syscall(SYS_write, file, bytes, size);
}

/* No sleep is as short as a few microseconds. */
static void spin(void *buffers[], void *arg)
{
	double end = starpu_timing_now() + microseconds;
	while (starpu_timing_now() < end)
		;
}

static void nap(void *buffers[], void *arg)
{
	usleep(microseconds);
}

int main(int argc, char **argv)
{
	static struct starpu_codelet codelet = {.name = "work"};
	if (argc < 4)
		return 2;
	codelet.cpu_funcs[0] = strcmp(argv[1], "spin") ? nap : spin;
	microseconds = atoi(argv[3]);
	milliseconds_per_megabyte = argc > 4 ? atoi(argv[4]) : 0;
	if (starpu_init(NULL))
		return 1;
	for (int tasks = atoi(argv[2]); tasks > 0; tasks--)
		starpu_task_insert(&codelet, 0);
	starpu_task_wait_for_all();
	starpu_shutdown();
	return 0;
}
