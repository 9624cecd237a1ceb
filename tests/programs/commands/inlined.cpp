// Rank 1 crashes in a function that is inlined into a member of a class template.
#include "../handshake.h"

namespace solver {

[[gnu::always_inline]] inline void store(volatile double* cell, double value) {
  *cell = value;  // here: store
}

template <typename Value>
struct Grid {
  Value* volatile cells = nullptr;

  [[gnu::noinline]] void fill(Value value) {
    store(cells, value);  // here: fill
  }
};

}  // namespace solver

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  solver::Grid<double> grid;
  if (world_rank() == 1) grid.fill(argc);  // here: main
  MPI_Finalize();
  return 0;
}
