/* A client of UCT, like btl/uct. On the last rank, it takes a resource to be larger than it is by as many
 * bytes as the argument says, and does not look at what fails. */
#include <string.h>
#include <uct/api/uct.h>

#include "../scenario.h"

static uct_md_h open_self(void) {
  uct_component_h* components = NULL;
  unsigned count = 0;
  uct_md_h domain = NULL;
  setenv("UCX_SELF_NUM_DEVICES", "4", 1); /* several resources, with no hardware */
  CHECK(uct_query_components(&components, &count) == UCS_OK);
  for (unsigned i = 0; i < count; i++) {
    uct_component_attr_t about = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
    uct_md_config_t* config = NULL;
    if (uct_component_query(components[i], &about) != UCS_OK || strcmp(about.name, "self") != 0) continue;
    CHECK(uct_md_config_read(components[i], NULL, NULL, &config) == UCS_OK);
    CHECK(uct_md_open(components[i], "self", config, &domain) == UCS_OK);
  }
  return domain;
}

static void use(uct_md_h domain, uct_worker_h worker, const uct_tl_resource_desc_t* resource) {
  uct_iface_config_t* config = NULL;
  uct_md_iface_config_read(domain, resource->tl_name, NULL, NULL, &config); /* here: cause */
  const uct_iface_params_t device = {
      .field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE,
      .open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
      .mode.device = {resource->tl_name, resource->dev_name}};
  uct_iface_h interface = NULL;
  char address[64];
  uct_iface_open(domain, worker, &device, config, &interface);
  uct_iface_get_address(interface, (uct_iface_addr_t*)address);
  const uct_ep_params_t where = {
      .field_mask = UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_DEV_ADDR | UCT_EP_PARAM_FIELD_IFACE_ADDR,
      .iface = interface,
      .iface_addr = (uct_iface_addr_t*)address};
  uct_ep_h endpoint = NULL;
  CHECK(uct_ep_create(&where, &endpoint) == UCS_OK);
  CHECK(uct_ep_flush(endpoint, 0, NULL) == UCS_OK && uct_iface_flush(interface, 0, NULL) == UCS_OK);
  uct_ep_destroy(endpoint);
  uct_iface_close(interface);
}

int main(int count, char** arguments) {
  const int rank = start();
  const size_t extra = count > 1 && rank == size_of(MPI_COMM_WORLD) - 1 ? atol(arguments[1]) : 0;
  ucs_async_context_t* async = NULL;
  uct_worker_h worker = NULL;
  uct_tl_resource_desc_t* list = NULL;
  uct_mem_h key = NULL;
  unsigned length = 0;
  CHECK(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &async) == UCS_OK);
  CHECK(uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &worker) == UCS_OK);
  uct_md_h domain = open_self();
  CHECK(uct_md_mem_reg(domain, &length, sizeof length, UCT_MD_MEM_ACCESS_ALL, &key) == UCS_OK);
  CHECK(uct_md_mem_dereg(domain, key) == UCS_OK &&
        uct_md_query_tl_resources(domain, &list, &length) == UCS_OK);
  for (unsigned i = 0; i < length; i++)
    use(domain, worker, (void*)((char*)list + i * (sizeof *list + extra)));
  uct_release_tl_resource_list(list);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
