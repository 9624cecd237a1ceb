// mlx5's own interface. UCX opens such an adapter through it, even for its transports of plain verbs. The
// contexts, queues and queue pairs that it gives are those of libibverbs, with the same tables.
#include "preload/verbs/verbs.h"

namespace ranktape::preload {
namespace {

// The last argument of the function that is being forwarded, which that of libibverbs lacks.
[[gnu::tls_model("initial-exec")]] constinit thread_local Word own_attributes = 0;

}  // namespace

// This gives a caller the queues' memory, to write to without any call.
RANKTAPE_EXPORT int mlx5dv_init_obj(Word objects, uint64_t kinds) {
  if (probe::recorded_thread() != nullptr) probe::note_loss(tape::Loss::direct_verbs);
  return VERBS_FORWARD(mlx5dv_init_obj, "MLX5_1.2", objects, kinds);
}

RANKTAPE_EXPORT ibv_context* mlx5dv_open_device(ibv_device* device, Word attributes) {
  if (probe::recorded_thread() != nullptr) probe::scan_modules();
  const VerbsCall call(tape::Call::ibv_open_device, RANKTAPE_CALLER);
  ibv_context* context = VERBS_FORWARD(mlx5dv_open_device, "MLX5_1.7", device, attributes);
  if (context != nullptr && call.is_recorded()) note_device(*context);
  return context;
}

RANKTAPE_EXPORT ibv_cq_ex* mlx5dv_create_cq(ibv_context* context, ibv_cq_init_attr_ex* attributes, Word own) {
  const auto forward = [](ibv_context* device, ibv_cq_init_attr_ex* wanted) {
    return VERBS_FORWARD(mlx5dv_create_cq, "MLX5_1.1", device, wanted, own_attributes);
  };
  own_attributes = own;
  return is_recorded_device(context)
             ? create_extended_queue(forward, TableCaller::here(), context, attributes)
             : forward(context, attributes);
}

// A dynamically connected queue pair has no one peer, and is left out.
RANKTAPE_EXPORT ibv_qp* mlx5dv_create_qp(ibv_context* context, ibv_qp_init_attr_ex* attributes, Word own) {
  const auto forward = [](ibv_context* device, ibv_qp_init_attr_ex* wanted) {
    return VERBS_FORWARD(mlx5dv_create_qp, "MLX5_1.3", device, wanted, own_attributes);
  };
  own_attributes = own;
  return is_recorded_device(context) && attributes->qp_type != IBV_QPT_DRIVER
             ? create_extended_pair(forward, TableCaller::here(), context, attributes)
             : forward(context, attributes);
}

}  // namespace ranktape::preload
