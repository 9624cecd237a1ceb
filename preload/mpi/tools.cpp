#include "preload/mpi/tools.h"

#include <algorithm>

#include "preload/hook/interpose.h"
#include "probe/core/dynamic_section.h"
#include "probe/tables/modules.h"
#include "tape/terms/calls.h"

namespace ranktape::preload {
namespace {

bool is_recorded(std::string_view name) {
  return std::ranges::any_of(tape::kCalls, [&](const tape::CallInfo& call) { return call.name == name; });
}

// A tool is seen if it imports the PMPI twin of this very function, or else if it imports other recorded
// functions and has no means of looking one up.
bool calls_through_recorder(const probe::DynamicSection& tool, std::string_view name) {
  bool imports_twin = false;
  bool imports_others = false;
  bool looks_up = false;
  tool.for_each_import([&](std::string_view imported, void*& /*slot*/) {
    looks_up = looks_up || imported == "dlsym" || imported == "dlvsym";
    if (!imported.starts_with("PMPI_")) return;
    imported.remove_prefix(1);
    imports_twin = imports_twin || imported == name;
    imports_others = imports_others || is_recorded(imported);
  });
  return imports_twin || (imports_others && !looks_up);
}

}  // namespace

Route find_route(const char* name, void* next) {
  Route route = Route::library;
  probe::with_module_at(word(next), [&](const dl_phdr_info& module) {
    const probe::DynamicSection section(module);
    if (section.find("PMPI_Initialized") != nullptr) return;
    route =
        name[0] != 'P' && calls_through_recorder(section, name) ? Route::visible_tool : Route::hidden_tool;
  });
  return route;
}

}  // namespace ranktape::preload
