// The tape: all that a recorded process and its readers share.
//
// A tape is a Header, whose directory lists sections, and those sections. Each is an array of one of the
// structures in this folder. A structure may grow at its end, and new sections may be added, without a new
// version: readers fill missing fields with zero and skip sections that they do not know.
//
// In a sparse section the first word of an entry is zero while the entry is unused. Writers store it last.
// Times are ticks of the host's clock; an Anchor turns them into nanoseconds.
#pragma once

#include "tape/format/cells.h"
#include "tape/format/ending.h"
#include "tape/format/events.h"
#include "tape/format/header.h"
#include "tape/format/messages.h"
#include "tape/format/process.h"
#include "tape/format/transport.h"

namespace ranktape::tape {

static_assert(sizeof(Section) == 24 && sizeof(Header) == 1552);
static_assert(sizeof(Process) == 392 && offsetof(Process, pid) == 144);
static_assert(sizeof(Operation) == 64 && sizeof(Thread) == 320 && sizeof(Request) == 80);
static_assert(sizeof(Channel) == 64 && sizeof(Range) == 16 && sizeof(Lock) == 32);
static_assert(sizeof(Collective) == 32 && sizeof(Tally) == 80);
static_assert(sizeof(Comm) == 1096 && offsetof(Comm, history) == 200);
static_assert(sizeof(Signature) == 64 && sizeof(TypedChannel) == 48 && sizeof(ObjectCount) == 32);
static_assert(sizeof(Module) == 96 && sizeof(Life) == 32 && sizeof(Worker) == 64 && sizeof(Endpoint) == 144);
static_assert(sizeof(Segment) == 104 && sizeof(Mkey) == 104 && sizeof(Flush) == 112);
static_assert(sizeof(Access) == 64 && sizeof(Incident) == 88);
static_assert(sizeof(Post) == 40 && sizeof(BadCompletion) == 184 && sizeof(Injection) == 32);
static_assert(sizeof(EventSource) == 200 && sizeof(UcpRequest) == 96 && sizeof(UcpSend) == 48);
static_assert(sizeof(Registers) == 272 && sizeof(Ending) == 640 && sizeof(Control) == 560);
static_assert(sizeof(Event) == 64 && offsetof(Event, values) == 32);
static_assert(sizeof(CallDescriptor) == 72 && sizeof(Cell) == 32 && sizeof(Block) == 4096);

}  // namespace ranktape::tape
