// What the kinds about cycles of waits share: the clues in a cycle, and how far it pins down its culprits.
#pragma once

#include "diagnose/clues.h"
#include "diagnose/waits/wait_graph.h"

namespace ranktape::diagnose {

// Whether `rank` has gone on to a collective, or to MPI_Finalize, that lacks `other`.
bool has_gone_on_without(const WaitGraph& graph, int32_t rank, int32_t other);
// The same for the peer of a send or receive.
bool has_peer_gone_on(const WaitGraph& graph, const WaitEdge& edge);

// Whether a send or receive is part of a cycle of messages with named peers.
bool is_in_message_cycle(const WaitGraph& graph, const WaitEdge& edge);

// A program that cannot deadlock has no cycle of waits, so one of a cycle's ranks has strayed from it. That
// holds only if each wait needs the next rank, and if no wildcard can have let an outsider upset the
// matching.
Doubt doubt_about(const WaitGraph& graph, std::span<const WaitEdge> cycle);

}  // namespace ranktape::diagnose
