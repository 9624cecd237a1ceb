// The words for libfabric's requests and errors, which several kinds of finding show.
#pragma once

#include "report/wording/writer.h"

namespace ranktape::report {

// A line for each of the first few requests that the thread waits for, or that libfabric refuses.
void add_fabric_requests(Writer& out, const diagnose::Wait& wait);

// "fi_cq_readerr gave FI_EIO (remote access error)"
std::string fabric_failure_text(const job::Job& job, const job::Rank& rank,
                                const job::FabricFailure& failure);

// The advice for flush-stalled, where the program calls libfabric itself.
void advise_on_fabric_stall(Writer& out, const diagnose::FlushStalled& facts);

void word_no_provider(Writer& out, const diagnose::Configuration& facts, std::string_view settings);

}  // namespace ranktape::report
