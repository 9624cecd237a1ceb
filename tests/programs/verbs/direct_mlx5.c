/* Asks mlx5 for the memory of no queue, which needs no adapter and which it refuses. */
#include <infiniband/mlx5dv.h>

int main(void) { return mlx5dv_init_obj(&(struct mlx5dv_obj){0}, 0) != EINVAL; }
