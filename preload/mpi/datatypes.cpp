#include "preload/mpi/datatypes.h"

#include <pthread.h>

#include "preload/mpi/signatures.h"
#include "probe/tables/descriptors.h"
#include "probe/tables/lock_free.h"

namespace ranktape::preload {
namespace {

constexpr size_t kDatatypeSlots = 16 << 10;

struct KnownDatatype {
  TypeSequence sequence;
  tape::DatatypeId id;
  bool has_id;
  bool is_committed;
};

constinit pthread_mutex_t datatype_mutex = PTHREAD_MUTEX_INITIALIZER;
constinit probe::KeyIndex datatype_index;
constinit KnownDatatype* known_datatypes = nullptr;
constinit size_t signatures_used = 1;

KnownDatatype* find_datatype(Word handle) {
  const int32_t slot =
      tape::load(known_datatypes) != nullptr ? datatype_index.find(handle) : probe::KeyIndex::kNone;
  return slot != probe::KeyIndex::kNone ? &known_datatypes[slot] : nullptr;
}

// Null if there is no room.
KnownDatatype* keep_datatype(Word handle, const KnownDatatype& datatype) {
  const probe::Locked locked(datatype_mutex);
  if (known_datatypes == nullptr && datatype_index.start(kDatatypeSlots))
    tape::store(known_datatypes, probe::reserve<KnownDatatype>(kDatatypeSlots));
  if (known_datatypes == nullptr) return nullptr;
  if (KnownDatatype* known = find_datatype(handle)) return &(*known = datatype);
  // Other threads search without the lock, so the key comes last.
  const int32_t slot = datatype_index.place(handle, [&](int32_t offered, uint64_t present) {
    if (present == 0) known_datatypes[offered] = datatype;
    return present == 0 && datatype_index.take(offered, handle);
  });
  return slot != probe::KeyIndex::kNone ? &known_datatypes[slot] : nullptr;
}

uint64_t size_of_datatype(Word handle) {
  int64_t size = 0;
  return RANKTAPE_PMPI(Type_size_x, handle, &size) == 0 && size > 0 ? static_cast<uint64_t>(size) : 0;
}

// One that the recorder has not seen being made is predefined, or else stays unknown.
KnownDatatype* find_or_adopt(Word handle) {
  if (KnownDatatype* known = find_datatype(handle)) return known;
  std::array<char, 256> name{};
  int length = 0;
  RANKTAPE_PMPI(Type_get_name, handle, name.data(), &length);
  return keep_datatype(handle, {.sequence = TypeSequence::of_predefined(name.data(), size_of_datatype(handle),
                                                                        probe::is_strict()),
                                .is_committed = true});
}

TypeSequence sequence_of(Word handle) {
  const KnownDatatype* known = find_or_adopt(abi.handle(handle));
  return known != nullptr ? known->sequence : TypeSequence::unknown();
}

tape::DatatypeId add_signature(const TypeSequence& sequence) {
  if (!sequence.is_known() || sequence.bytes() == 0) return 0;
  const tape::Signature signature = sequence.signature();
  const std::span<tape::Signature> table = probe::recorder.tape.signatures;
  const probe::Locked locked(datatype_mutex);
  size_t id = 1;
  while (id < signatures_used &&
         (table[id].hash != signature.hash || table[id].runs[0].basic != signature.runs[0].basic))
    id++;
  if (id == table.size()) return 0;
  if (id == signatures_used) probe::publish(table[signatures_used++], signature);
  return static_cast<tape::DatatypeId>(id);
}

}  // namespace

tape::DatatypeId id_of_datatype(Word datatype) {
  KnownDatatype* known = find_or_adopt(abi.handle(datatype));
  if (known == nullptr) return 0;
  if (!tape::load(known->has_id)) [[unlikely]] {
    known->id = add_signature(known->sequence);
    tape::store(known->has_id, true);
  }
  return known->id;
}

bool is_uncommitted(Word datatype) {
  const KnownDatatype* known = find_datatype(abi.handle(datatype));
  return known != nullptr && !known->is_committed;
}

// Whatever its layout, it consists of so many of the old type as its size says.
void note_datatype_of(Word made, Word old, bool is_duplicate) {
  const TypeSequence element = sequence_of(old);
  keep_datatype(made, {.sequence = element.is_known() && element.bytes() != 0
                                       ? element.repeated(size_of_datatype(made) / element.bytes())
                                       : element,
                       .is_committed = is_duplicate && !is_uncommitted(old)});
}

void note_struct(Word made, std::span<const int32_t> lengths, Word types) {
  TypeSequence all;
  for (size_t i = 0; i < lengths.size() && all.is_known(); i++)
    if (lengths[i] > 0)
      all.append(sequence_of(abi.handle_at(types, i)).repeated(static_cast<uint64_t>(lengths[i])));
  keep_datatype(made, {.sequence = all});
}

void note_commit(Word datatype) {
  if (KnownDatatype* known = find_datatype(datatype)) known->is_committed = true;
}

void forget_datatype(Word datatype) {
  const KnownDatatype* known = find_datatype(datatype);
  if (known == nullptr) return;
  if (known->has_id) probe::forget_descriptors_with(datatype, abi.handle_mask);
  datatype_index.erase(static_cast<int32_t>(known - known_datatypes));
}

}  // namespace ranktape::preload
