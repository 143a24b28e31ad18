/* Two StarPU-MPI ranks with one worker each and equal work, which wait for messages. Their tasks sleep.
 *
 * usage: mpi-exchange MODE
 *
 * late_sender         the ranks take turns on one block, so each message is sent late and arrives at once
 * late_sender_cured   the same on the block's four quarters, so a rank has other tasks while it waits
 * slow_network        the ranks swap 600 kB after each step, and both send on time
 * slow_network_cured  they swap 6 kB
 *
 * Link with -rdynamic, so that StarPU-MPI calls the MPI functions below. They stand for a network of 10 MB/s.
 */
#include <starpu_mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MS = 1000, KB = 1000, STEPS = 24, BYTES_PER_MICROSECOND = 10, MOST_IN_FLIGHT = 64 };

/* Only StarPU's MPI thread uses these. A free place is due at 0. */
static struct {
	MPI_Request request;
	double due;
} in_flight[MOST_IN_FLIGHT];

static void delay(MPI_Request request, int count, MPI_Datatype type)
{
	int size, place = 0;
	PMPI_Type_size(type, &size);
	/* StarPU's envelopes are smaller, and do not all end in MPI_Test. */
	if (count * size < KB)
		return;
	while (in_flight[place].due)
		if (++place == MOST_IN_FLIGHT)
			abort();
	in_flight[place].request = request;
	in_flight[place].due = starpu_timing_now() + count * size / BYTES_PER_MICROSECOND;
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request)
{
	int result = PMPI_Isend(data, count, type, peer, tag, comm, request);
	delay(*request, count, type);
	return result;
}

int MPI_Irecv(void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request)
{
	int result = PMPI_Irecv(data, count, type, peer, tag, comm, request);
	delay(*request, count, type);
	return result;
}

int MPI_Test(MPI_Request *request, int *is_done, MPI_Status *status)
{
	for (int i = 0; i < MOST_IN_FLIGHT; i++) {
		if (!in_flight[i].due || in_flight[i].request != *request)
			continue;
		if (starpu_timing_now() < in_flight[i].due) {
			/* This lets the message progress, and does not free the request. */
			int result = PMPI_Request_get_status(*request, is_done, status);
			*is_done = 0;
			return result;
		}
		in_flight[i].due = 0;
	}
	return PMPI_Test(request, is_done, status);
}

static int rank, peer, task_time;

static void nap(void *buffers[], void *arg)
{
	usleep(task_time);
}

static struct starpu_codelet codelet = {.cpu_funcs = {nap}, .nbuffers = STARPU_VARIABLE_NBUFFERS, .name = "step"};

static starpu_data_handle_t named(const char *name, void *data, int bytes)
{
	starpu_data_handle_t handle;
	starpu_vector_data_register(&handle, STARPU_MAIN_RAM, (uintptr_t)data, bytes, 1);
	starpu_data_set_name(handle, name);
	return handle;
}

static void take_turns(int parts)
{
	static char field[64];
	starpu_data_handle_t blocks[4];
	int bytes = sizeof field / parts;
	task_time = 80 * MS / parts;
	for (int i = 0; i < parts; i++)
		blocks[i] = named("field", field + i * bytes, bytes);
	for (int step = 0; step < STEPS; step++) {
		for (int i = 0; i < parts; i++) {
			int tag = step * parts + i, is_mine = step % 2 == rank;
			if (is_mine)
				starpu_task_insert(&codelet, STARPU_RW, blocks[i], 0);
			if (step + 1 == STEPS)
				continue;
			if (is_mine)
				starpu_mpi_isend_detached(blocks[i], peer, tag, MPI_COMM_WORLD, NULL, NULL);
			else
				starpu_mpi_irecv_detached(blocks[i], peer, tag, MPI_COMM_WORLD, NULL, NULL);
		}
	}
	starpu_mpi_wait_for_all(MPI_COMM_WORLD);
	for (int i = 0; i < parts; i++)
		starpu_data_unregister(blocks[i]);
}

static void swap_halos(int bytes)
{
	static char data[2][600 * KB];
	starpu_data_handle_t edge = named("edge", data[0], bytes), halo = named("halo", data[1], bytes);
	task_time = 40 * MS;
	for (int step = 0; step < STEPS; step++) {
		if (step) {
			starpu_mpi_isend_detached(edge, peer, step, MPI_COMM_WORLD, NULL, NULL);
			starpu_mpi_irecv_detached(halo, peer, step, MPI_COMM_WORLD, NULL, NULL);
		}
		starpu_task_insert(&codelet, STARPU_RW, edge, STARPU_R, halo, 0);
	}
	starpu_mpi_wait_for_all(MPI_COMM_WORLD);
	starpu_data_unregister(edge);
	starpu_data_unregister(halo);
}

int main(int argc, char **argv)
{
	if (argc < 2 || starpu_mpi_init_conf(&argc, &argv, 1, MPI_COMM_WORLD, NULL))
		return 1;
	int cured = strstr(argv[1], "_cured") != NULL;
	starpu_mpi_comm_rank(MPI_COMM_WORLD, &rank);
	peer = 1 - rank;
	starpu_mpi_barrier(MPI_COMM_WORLD);
	if (strstr(argv[1], "late_sender"))
		take_turns(cured ? 4 : 1);
	else
		swap_halos(cured ? 6 * KB : 600 * KB);
	starpu_mpi_shutdown();
	return 0;
}
