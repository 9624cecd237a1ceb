// The words that waits for events share, whichever kind of finding they become.
#pragma once

#include "report/wording/writer.h"

namespace ranktape::report {

// "rank 0 sent a message with tag 0x9 at 1.204 s (app.c:12)"
std::string sent_text(const Writer& out, const diagnose::SentMessage& message);

// In ucp_messages.cpp
void word_ucp_message(Writer& out, const diagnose::WaitEdge& edge);
// The evidence of the same wait, where the sender may yet send.
void add_awaited_message(Writer& out, const diagnose::WaitEdge& edge);

}  // namespace ranktape::report
