// The stacks of all ranks, merged into a tree from their outermost frames.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/parse.h"
#include "base/rank_lists.h"
#include "tui/view.h"

namespace ranktape::tui {
namespace {

struct Branch {
  std::string frame;
  uint64_t path = 0;  // stays the same from one snapshot to the next
  size_t parent = 0;
  int32_t world = 0;
  std::vector<int32_t> ranks;
  std::vector<size_t> children;
  bool has_culprit = false;
};

// The first is a root that is not shown. The groups' order, with the culprits first, is kept.
std::vector<Branch> grow(const Picture& picture) {
  std::vector<Branch> tree(1);
  std::map<uint64_t, size_t> by_path;
  const auto child = [&](size_t parent, const std::string& frame) {
    const auto [found, is_new] =
        by_path.try_emplace(hash_text(frame, mix(tree[parent].path, 1)), tree.size());
    if (is_new) {
      tree[parent].children.push_back(tree.size());
      tree.push_back({frame, found->first, parent});
    }
    return found->second;
  };
  for (size_t world = 0; world < picture.groups->size(); world++) {
    for (const report::StackGroup& group : (*picture.groups)[world]) {
      std::vector<std::string> frames = group.frames;
      if (group.of_other_threads) frames.insert(frames.begin(), "(other threads)");
      if (picture.groups->size() > 1) frames.insert(frames.begin(), fmt::format("(world {})", world));
      size_t at = 0;
      for (const std::string& frame : frames) {
        at = child(at, frame);
        tree[at].world = static_cast<int32_t>(world);
        tree[at].ranks.insert(tree[at].ranks.end(), group.ranks.begin(), group.ranks.end());
      }
    }
  }
  for (Branch& branch : tree) {
    std::sort(branch.ranks.begin(), branch.ranks.end());
    branch.ranks.erase(std::unique(branch.ranks.begin(), branch.ranks.end()), branch.ranks.end());
    branch.has_culprit = std::any_of(branch.ranks.begin(), branch.ranks.end(), [&](int32_t rank) {
      const Row* row = picture.snapshot->find({branch.world, rank});
      return row != nullptr && row->is_culprit;
    });
  }
  return tree;
}

class StackTree : public View {
 public:
  void draw(Session& session, Screen& screen, Wants& wants) override {
    wants.stacks = session.shows_internals ? Wants::Stacks::whole : Wants::Stacks::folded;
    if (session.picture.groups != groups_ && session.picture.groups) {
      groups_ = session.picture.groups;
      tree_ = grow(session.picture);
    }
    if (tree_.empty()) return screen.lines.push_back(Line(" Merging...", {Ink::dim}));
    const std::vector<Row>& rows = session.snapshot().rows;
    if (session.snapshot().job.live &&
        std::any_of(rows.begin(), rows.end(), [](const Row& row) { return !row.rank->has_current_stacks; }))
      screen.lines.emplace_back(" Ranks without a stack show only their call. Press s to take all stacks.",
                                Look{Ink::dim});
    list(screen);
    scroll_.fit(visible_.size(), screen.room() - 1);
    const int ranks_width = std::min(screen.width / 4, 32);
    const Look heading{Ink::green, true};
    screen.lines.emplace_back()
        .add_cell("COUNT", 7, heading, true)
        .add_cell("  RANKS", ranks_width + 3, heading)
        .add("FRAME", heading)
        .pad_to(screen.width, heading);
    for (auto index = static_cast<size_t>(scroll_.top); index < visible_.size() && screen.room() > 0;
         index++) {
      const Branch& branch = tree_[visible_[index].branch];
      const bool is_new_set = index == static_cast<size_t>(scroll_.top) || branch.parent == 0 ||
                              branch.ranks.size() != tree_[branch.parent].ranks.size();
      const Look look{branch.has_culprit ? Ink::red : Ink::plain};
      Line& line = screen.lines.emplace_back(branch.has_culprit && is_new_set ? "!" : " ", look);
      line.add_cell(is_new_set ? std::to_string(branch.ranks.size()) : "", 6, look, true).add("  ");
      line.add_cell(is_new_set ? rank_list(branch.ranks) : "", ranks_width, look)
          .add(" ")
          .add(visible_[index].lead, {Ink::dim});
      line.add(branch.children.empty()         ? "  "
               : folded_.contains(branch.path) ? screen.glyph("▸ ", "+ ")
                                               : screen.glyph("▾ ", "- "),
               {Ink::cyan});
      line.add_cell(branch.frame, screen.width - line.columns(), look);
      if (static_cast<int>(index) == scroll_.cursor) line.select(screen.width);
    }
  }

  bool press(Session& session, int key) override {
    if (visible_.empty() || scroll_.press(key)) return !visible_.empty();
    const Branch& branch =
        tree_[visible_[std::min(static_cast<size_t>(scroll_.cursor), visible_.size() - 1)].branch];
    const bool is_open = !branch.children.empty() && !folded_.contains(branch.path);
    if (key == kEnter) {
      session.open({branch.world, branch.ranks[0]});
    } else if (is_open && (key == kLeft || key == ' ')) {
      folded_.insert(branch.path);
    } else if (key == kRight || key == ' ') {
      folded_.erase(branch.path);
    } else if (key == kLeft) {
      const auto parent = std::find_if(visible_.begin(), visible_.end(),
                                       [&](const Visible& one) { return one.branch == branch.parent; });
      if (parent != visible_.end()) scroll_.cursor = static_cast<int>(parent - visible_.begin());
    } else {
      return false;
    }
    return true;
  }

  std::string_view keys() const override {
    return "Space|fold|Enter|open|s|stacks|i|internals|Esc|back|p|pause";
  }

 private:
  struct Visible {
    size_t branch;
    std::string lead;
    std::string below;  // the lead of what hangs on it
  };

  // Only a fork indents, so that a deep stack keeps its room.
  void list(const Screen& screen) {
    visible_.clear();
    for (std::vector<Visible> waiting{{0, "", ""}}; !waiting.empty();) {
      const Visible next = std::move(waiting.back());
      waiting.pop_back();
      const Branch& branch = tree_[next.branch];
      if (next.branch != 0) visible_.push_back(next);
      for (size_t i = folded_.contains(branch.path) ? 0 : branch.children.size(); i-- > 0;) {
        const bool is_last = i + 1 == branch.children.size();
        if (branch.children.size() == 1) {
          waiting.push_back({branch.children[i], next.below, next.below});
        } else {
          waiting.push_back({branch.children[i],
                             next.below + (is_last ? screen.glyph("└─", "`-") : screen.glyph("├─", "|-")),
                             next.below + (is_last ? "  " : screen.glyph("│ ", "| "))});
        }
      }
    }
  }

  std::shared_ptr<const void> groups_;  // that the tree was grown from
  std::vector<Branch> tree_;
  std::vector<Visible> visible_;
  std::set<uint64_t> folded_;
  Scroll scroll_;
};

}  // namespace

std::unique_ptr<View> make_stack_tree() { return std::make_unique<StackTree>(); }

}  // namespace ranktape::tui
