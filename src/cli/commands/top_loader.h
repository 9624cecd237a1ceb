// Keeps the picture of `top` up to date on a thread of its own, so that no key waits for a file.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <mutex>
#include <thread>

#include "job/load/recording.h"
#include "tape/io/files.h"
#include "tui/app.h"
#include "watch/requests.h"

namespace ranktape::cli {

class TopLoader {
 public:
  // Makes the first picture. Throws UserError.
  TopLoader(std::vector<std::string> paths, stacks::Symbols& symbols, const job::Progress& progress);
  TopLoader(const TopLoader&) = delete;
  TopLoader& operator=(const TopLoader&) = delete;
  ~TopLoader();

  void start();
  // Can be read when there is a new picture.
  int descriptor() const { return news_.get(); }
  tui::Picture picture();
  void want(const tui::Wants& wants);
  void order(tui::Command command);

 private:
  void work();
  void serve(tui::Command command);
  void load(const job::Progress& progress = {});
  void refresh(const tui::Wants& wants);
  void add_details(const tui::Wants& wants);
  void ask(watch::Ask what);
  void save_snapshot();
  void tell(std::string message);
  void publish();
  bool is_live() const { return draft_.snapshot->job.live && !draft_.is_gone; }

  std::vector<std::string> paths_;
  std::filesystem::path recording_;  // empty for a bundle or cores, which never change
  stacks::Symbols& symbols_;
  tape::Descriptor news_;

  // These belong to the thread.
  tui::Picture draft_;
  uint64_t fingerprint_ = 0;
  uint64_t loaded_at_ = 0;
  uint64_t load_ns_ = 0;
  uint64_t events_asked_at_ = 0;
  uint32_t own_request_ = 0;
  bool is_paused_ = false;
  bool has_old_details_ = false;
  bool has_news_ = false;

  std::mutex mutex_;
  std::condition_variable woken_;
  tui::Picture picture_;
  tui::Wants wants_;
  std::deque<tui::Command> commands_;
  std::atomic<bool> is_dismissed_ = false;
  std::thread thread_;
};

}  // namespace ranktape::cli
