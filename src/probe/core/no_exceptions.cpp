// The C++ headers call this where a position is out of range, and libstdc++ is not linked.
#include <cstdlib>
#include <string_view>

void std::__throw_out_of_range_fmt(const char* /*format*/, ...) { abort(); }  // NOLINT: libstdc++'s name
