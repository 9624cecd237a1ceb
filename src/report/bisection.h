// The result of `ranktape bisect`, as that command and the reports of its recording show it.
#pragma once

#include "report/decoder.h"
#include "report/text.h"

namespace ranktape::report {

// "OMPI_MCA_osc=^rdma", "without UCX_TLS", or for no settings "unchanged".
std::string settings_text(const job::Settings& settings);

// Empty if the job was not bisected. The line to paste is never wrapped.
std::string bisection_text(const job::Bisection& bisection, const TextStyle& style);

Json bisection_json(const job::Bisection& bisection);

}  // namespace ranktape::report
