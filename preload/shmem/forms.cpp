// What a function of OpenSHMEM does, from its name: shmem[_ctx][_TYPE]_OPERATION[SIZE][_nbi].
#include <algorithm>

#include "preload/shmem/wrapper.h"
#include "tape/format/processor.h"

namespace ranktape::preload {
namespace {

using tape::Call;
using Passing = ShmemForm::Passing;

struct Type {
  std::string_view name;
  uint8_t bytes;
};

constexpr auto kTypes = std::to_array<Type>(
    {{"char", 1},     {"schar", 1},    {"uchar", 1},   {"short", 2},    {"ushort", 2},    {"int", 4},
     {"uint", 4},     {"long", 8},     {"ulong", 8},   {"longlong", 8}, {"ulonglong", 8}, {"int8", 1},
     {"uint8", 1},    {"int16", 2},    {"uint16", 2},  {"int32", 4},    {"uint32", 4},    {"int64", 8},
     {"uint64", 8},   {"size", 8},     {"ptrdiff", 8}, {"float", 4},    {"double", 8},    {"longdouble", 16},
     {"complexf", 8}, {"complexd", 16}});

struct Row {
  std::string_view names;  // with a space before and after each
  Call call;
  std::string_view letters;
};

constexpr auto kRows = std::to_array<Row>({
    {" p ", Call::shmem_p, "Dvp"},
    {" g ", Call::shmem_g, "Sp"},
    {" put ", Call::shmem_put, "D-np"},
    {" get ", Call::shmem_get, "-Snp"},
    {" put_nbi ", Call::shmem_put_nbi, "D-np"},
    {" get_nbi ", Call::shmem_get_nbi, "-Snp"},
    {" iput ", Call::shmem_iput, "D-t-np"},
    {" iget ", Call::shmem_iget, "-S-tnp"},
    {" put_signal put_signal_nbi ", Call::shmem_put_signal, "D-nG--p"},
    {" fetch atomic_fetch ", Call::shmem_atomic, "Sp"},
    {" inc finc atomic_inc atomic_fetch_inc ", Call::shmem_atomic, "Dp"},
    {" set swap add fadd atomic_set atomic_swap atomic_add atomic_and atomic_or atomic_xor atomic_fetch_add"
     " atomic_fetch_and atomic_fetch_or atomic_fetch_xor ",
     Call::shmem_atomic, "Dvp"},
    {" cswap atomic_compare_swap ", Call::shmem_atomic, "D--p"},
    {" atomic_fetch_nbi ", Call::shmem_atomic, "-Sp"},
    {" atomic_fetch_inc_nbi ", Call::shmem_atomic, "-Dp"},
    {" atomic_swap_nbi atomic_fetch_add_nbi atomic_fetch_and_nbi atomic_fetch_or_nbi atomic_fetch_xor_nbi ",
     Call::shmem_atomic, "-Dvp"},
    {" atomic_compare_swap_nbi ", Call::shmem_atomic, "-D--p"},
    {" wait ", Call::shmem_wait_until, "iv"},
    {" wait_until signal_wait_until ", Call::shmem_wait_until, "icv"},
    {" wait_until_all wait_until_any wait_until_some wait_until_all_vector wait_until_any_vector"
     " wait_until_some_vector ",
     Call::shmem_wait_until, "in"},
    {" test ", Call::shmem_test, "icv"},
    {" test_all test_all_vector test_some test_some_vector ", Call::shmem_test, "in"},
    {" test_any test_any_vector ", Call::shmem_test, "in?"},  // which gives SIZE_MAX for none
    {" quiet ", Call::shmem_quiet, ""},
    {" fence ", Call::shmem_fence, ""},
    {" set_lock ", Call::shmem_set_lock, "L"},
    {" test_lock ", Call::shmem_test_lock, "L"},
    {" clear_lock ", Call::shmem_clear_lock, "L"},
    {" finalize ", Call::shmem_finalize, ""},
    {" global_exit ", Call::shmem_global_exit, "v"},
    {" malloc malloc_with_hints shmalloc ", Call::shmem_malloc, "o"},
    {" calloc ", Call::shmem_calloc, "oe"},
    {" align shmemalign ", Call::shmem_align, "-o"},
    {" realloc shrealloc ", Call::shmem_realloc, ""},
    {" free shfree ", Call::shmem_free, "o"},
    {" barrier_all ", Call::shmem_barrier_all, ""},
    {" sync_all ", Call::shmem_sync_all, ""},
    {" barrier ", Call::shmem_barrier, "alzy"},
    {" sync_deprecated ", Call::shmem_sync, "alzy"},
    {" broadcast32 ", Call::shmem_broadcast32, "dsnkalzy"},
    {" broadcast64 ", Call::shmem_broadcast64, "dsnkalzy"},
    {" collect32 ", Call::shmem_collect32, "ds-alzy"},
    {" collect64 ", Call::shmem_collect64, "ds-alzy"},
    {" fcollect32 ", Call::shmem_fcollect32, "dsnalzy"},
    {" fcollect64 ", Call::shmem_fcollect64, "dsnalzy"},
    {" alltoall32 ", Call::shmem_alltoall32, "dsnalzy"},
    {" alltoall64 ", Call::shmem_alltoall64, "dsnalzy"},
    {" alltoalls32 ", Call::shmem_alltoalls32, "ds--nalzy"},
    {" alltoalls64 ", Call::shmem_alltoalls64, "ds--nalzy"},
    {" and_to_all or_to_all xor_to_all min_to_all max_to_all sum_to_all prod_to_all ", Call::shmem_to_all,
     "dsNalzwy"},
    // It takes a team in some libraries, and an active set in others.
    {" sync ", Call::shmem_team, ""},
    {" team_sync ", Call::shmem_team_sync, "T"},
    {" team_split_strided ", Call::shmem_team_split_strided, "Taur--X"},
    {" team_split_2d ", Call::shmem_team_split_2d, "Tr--X--Y"},
    {" team_destroy ", Call::shmem_team_destroy, "T"},
    {" broadcast ", Call::shmem_broadcast, "Tdsnk"},
    {" collect ", Call::shmem_collect, "Tds"},
    {" fcollect ", Call::shmem_fcollect, "Tdsn"},
    {" alltoall ", Call::shmem_alltoall, "Tdsn"},
    {" alltoalls ", Call::shmem_alltoalls, "Tds--n"},
    {" and_reduce or_reduce xor_reduce min_reduce max_reduce sum_reduce prod_reduce ", Call::shmem_reduce,
     "Tdsn"},
    {" team_create_ctx ", Call::shmem_ctx_create, "T-C"},
    {" create ", Call::shmem_ctx_create, "C"},  // its options stand where a context would
});

bool take_prefix(std::string_view& text, std::string_view word) {
  if (!text.starts_with(word) || !text.substr(word.size()).starts_with('_')) return false;
  text.remove_prefix(word.size() + 1);
  return true;
}

const Row* row_of(std::string_view stem, std::string_view ending = "") {
  std::array<char, 64> key{' '};
  if (stem.size() + ending.size() + 2 > key.size()) return nullptr;
  size_t length = 1 + stem.copy(&key[1], stem.size());
  length += ending.copy(&key[length], ending.size());
  key[length++] = ' ';
  for (const Row& row : kRows)
    if (row.names.find({key.data(), length}) != std::string_view::npos) return &row;
  return nullptr;
}

}  // namespace

std::optional<ShmemForm> shmem_form(std::string_view name) {
  if (!take_prefix(name, "shmem") && !take_prefix(name, "shmemx") && !name.starts_with("sh"))
    return std::nullopt;
  const bool has_context = take_prefix(name, "ctx");
  const auto* type = std::find_if(kTypes.begin(), kTypes.end(),
                                  [&](const Type& one) { return take_prefix(name, one.name); });
  const std::string_view type_name = type != kTypes.end() ? type->name : "";
  ShmemForm form{.element_bytes = type != kTypes.end() ? type->bytes : uint8_t{sizeof(long)},
                 .is_signed = !type_name.starts_with('u') && type_name != "size"};

  const Row* row = row_of(name);
  for (const Type& size : {Type{"mem", 1}, {"128", 16}, {"16", 2}, {"32", 4}, {"64", 8}, {"8", 1}}) {
    const size_t at = name.find(size.name);
    if (at == std::string_view::npos || !type_name.empty()) continue;
    form.element_bytes = size.bytes;
    if (row == nullptr) row = row_of(name.substr(0, at), name.substr(at + size.name.size()));
    break;
  }
  if (row == nullptr) return std::nullopt;
  form.call = row->call;

  // A floating-point value is passed in another kind of register, so it is not among the integer arguments.
  // On POWER it also takes the place of one, and a long double has two forms.
  constexpr bool kIsPower = tape::processor::kMachine == EM_PPC64;
  if (kIsPower && type_name == "longdouble") return std::nullopt;
  const bool is_real = type_name == "float" || type_name == "double" || type_name == "longdouble";
  const bool takes_value = row->letters.find('v') != std::string_view::npos;
  if (is_real && (takes_value || row->letters == "Sp")) {
    form.passing = type_name != "longdouble" ? Passing::real
                   : takes_value             ? Passing::takes_long_double
                                             : Passing::gives_long_double;
  }
  size_t count = 0;
  if (has_context) form.letters[count++] = 'x';
  for (const char letter : row->letters)
    if (letter != 'v' || !is_real || kIsPower)
      form.letters[count++] = letter == 'v' && is_real ? '-' : letter;
  return form;
}

}  // namespace ranktape::preload
