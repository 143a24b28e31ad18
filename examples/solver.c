/* A tiled Cholesky factorisation in plain C: the job of docs/guide.md.
 *
 * usage: solver [-n SIZE] [-b TILE] [-v]
 *   -v  prints each pivot, and has a bug that makes the job hang
 */
#include <math.h>
#include <starpu.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int tile = 100;

#define TILE(index) ((double (*)[tile])STARPU_VECTOR_GET_PTR(buffers[index]))

static double dot(const double *a, const double *b, int count)
{
    double sum = 0;
    for (int k = 0; k < count; k++)
        sum += a[k] * b[k];
    return sum;
}

static void potrf(void *buffers[], void *unused)
{
    (void)unused;
    double (*a)[tile] = TILE(0);
    for (int i = 0; i < tile; i++)
        for (int j = 0; j <= i; j++) {
            double rest = a[i][j] - dot(a[i], a[j], j);
            a[i][j] = i == j ? sqrt(rest) : rest / a[j][j];
        }
}

static void trsm(void *buffers[], void *unused)
{
    (void)unused;
    double (*l)[tile] = TILE(0), (*a)[tile] = TILE(1);
    for (int i = 0; i < tile; i++)
        for (int j = 0; j < tile; j++)
            a[i][j] = (a[i][j] - dot(a[i], l[j], j)) / l[j][j];
}

static void gemm(void *buffers[], void *unused)
{
    (void)unused;
    double (*a)[tile] = TILE(0), (*b)[tile] = TILE(1), (*c)[tile] = TILE(2);
    for (int i = 0; i < tile; i++)
        for (int j = 0; j < tile; j++)
            c[i][j] -= dot(a[i], b[j], tile);
}

static struct starpu_codelet potrf_codelet = {
    .name = "potrf", .cpu_funcs = {potrf}, .nbuffers = 1, .modes = {STARPU_RW}};
static struct starpu_codelet trsm_codelet = {
    .name = "trsm", .cpu_funcs = {trsm}, .nbuffers = 2, .modes = {STARPU_R, STARPU_RW}};
static struct starpu_codelet gemm_codelet = {
    .name = "gemm", .cpu_funcs = {gemm}, .nbuffers = 3, .modes = {STARPU_R, STARPU_R, STARPU_RW}};

/* A tile of a matrix of ones, with `size` added on its diagonal. */
static starpu_data_handle_t new_tile(int size, int row, int column)
{
    double *values = malloc(sizeof(double) * tile * tile);
    for (int at = 0; at < tile * tile; at++)
        values[at] = 1 + (row == column && at % (tile + 1) == 0 ? size : 0);
    starpu_data_handle_t handle;
    starpu_vector_data_register(&handle, STARPU_MAIN_RAM, (uintptr_t)values, tile * tile, sizeof(double));
    starpu_data_set_name(handle, "A");
    starpu_data_set_coordinates(handle, 2, row, column);
    return handle;
}

/* The bug: it should end with starpu_data_release. */
static void print_pivot(starpu_data_handle_t handle)
{
    starpu_data_acquire(handle, STARPU_RW);
    printf("pivot %g\n", *(double *)starpu_vector_get_local_ptr(handle));
    fflush(stdout);
}

int main(int argc, char **argv)
{
    int size = 2400, is_verbose = 0;
    for (int flag; (flag = getopt(argc, argv, "n:b:v")) != -1;) {
        if (flag == 'n')
            size = atoi(optarg);
        if (flag == 'b')
            tile = atoi(optarg);
        is_verbose |= flag == 'v';
    }
    if (tile < 1 || size < tile || starpu_init(NULL) != 0)
        return 1;

    int count = size / tile;
    double cube = (double)tile * tile * tile;
    starpu_data_handle_t (*a)[count] = malloc(sizeof(starpu_data_handle_t) * count * count);
    for (int i = 0; i < count; i++)
        for (int j = 0; j <= i; j++)
            a[i][j] = new_tile(size, i, j);

    for (int k = 0; k < count; k++) {
        starpu_task_insert(&potrf_codelet, STARPU_RW, a[k][k], STARPU_FLOPS, cube / 3, 0);
        if (is_verbose)
            print_pivot(a[k][k]);
        for (int i = k + 1; i < count; i++)
            starpu_task_insert(&trsm_codelet, STARPU_R, a[k][k], STARPU_RW, a[i][k], STARPU_FLOPS, cube, 0);
        for (int i = k + 1; i < count; i++)
            for (int j = k + 1; j <= i; j++)
                starpu_task_insert(&gemm_codelet, STARPU_R, a[i][k], STARPU_R, a[j][k], STARPU_RW, a[i][j],
                                   STARPU_FLOPS, 2 * cube, 0);
    }
    starpu_task_wait_for_all();

    for (int i = 0; i < count; i++)
        for (int j = 0; j <= i; j++)
            starpu_data_unregister(a[i][j]);
    starpu_shutdown();
    return 0;
}
