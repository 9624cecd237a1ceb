#include "tape/io/json.h"

#include "base/error.h"

namespace ranktape::tape {
namespace {

// nlohmann's MessagePack reader recurses without a limit, and can allocate fifty bytes for one byte of input.
class BoundedBuilder : public nlohmann::detail::json_sax_dom_parser<nlohmann::json> {
 public:
  using json_sax_dom_parser::json_sax_dom_parser;

  bool start_object(size_t size) { return enter(size) && json_sax_dom_parser::start_object(size); }
  bool start_array(size_t size) { return enter(size) && json_sax_dom_parser::start_array(size); }
  bool end_object() { return depth_--, json_sax_dom_parser::end_object(); }
  bool end_array() { return depth_--, json_sax_dom_parser::end_array(); }

 private:
  bool enter(size_t size) {
    constexpr size_t kDeepest = 16;
    constexpr size_t kMostValues = 4'000'000;
    if (++depth_ > kDeepest || (values_ += size) > kMostValues)
      throw UserError("it claims an impossible size");
    return true;
  }

  size_t depth_ = 0;
  size_t values_ = 0;
};

}  // namespace

std::string packed(const nlohmann::json& json) {
  std::string bytes;
  nlohmann::json::to_msgpack(json, bytes);
  return bytes;
}

nlohmann::json unpacked(std::string_view bytes) {
  nlohmann::json json;
  BoundedBuilder builder(json);
  nlohmann::json::sax_parse(bytes, &builder, nlohmann::json::input_format_t::msgpack);
  return json;
}

}  // namespace ranktape::tape
