#include "protocols/control/publication.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/json/json_writer.h"
#include "identity/clients/refusals.h"

namespace fanlight::protocols {

Publication::Publication(std::vector<channels::Message> messages) : messages_{std::move(messages)} {
  items_.reserve(messages_.size());
  for (const channels::Message& message : messages_) items_.push_back({message.channel.name});
}

std::string Publication::outcome() const {
  std::string list = "[";
  for (const Item& item : items_) {
    const auto& receipt = item.receipt;
    if (list.size() > 1) list += ',';
    list += receipt ? fmt::format("[{},{},{}]", static_cast<std::uint64_t>(receipt->position.epoch),
                                  receipt->position.seq, receipt->subscribers)
            : item.is_in_doubt() ? "[]"
                                 : "null";
  }
  return list += ']';
}

void Publication::restore(std::string_view outcome) {
  if (outcome.empty()) return;
  auto results = Json::trusted(outcome).children();
  for (auto item = items_.begin(); item != items_.end() && results != std::default_sentinel;
       ++item, ++results) {
    std::vector<std::uint64_t> numbers;
    for (const auto& number : (*results).value.children())
      numbers.push_back(number.value.as_uint().value_or(0));
    if (numbers.size() == 3)
      item->receipt = channels::Receipt{{channels::Epoch{numbers[0]}, numbers[1]}, numbers[2]};
    if ((*results).value.raw() == "[]") item->receipt = fail_with(channels::HubError::in_doubt);
  }
}

void Publication::send(channels::Hub& hub, const std::shared_ptr<Publication>& publication,
                       Callback<Publication&> done) {
  std::vector<channels::Message> messages = std::move(publication->messages_);
  size_t elsewhere = 0;
  const std::string* counted_channel = nullptr;
  for (size_t index = 0; index < messages.size(); ++index) {
    Item& item = publication->items_[index];
    if (!item.is_unpublished()) continue;
    if (counted_channel == nullptr || *counted_channel != item.channel)
      elsewhere = hub.board().connections_elsewhere(messages[index].channel);
    counted_channel = &item.channel;
    item.subscribers_elsewhere = elsewhere;
    ++publication->unanswered_;
    hub.publish(std::move(messages[index]),
                [publication, &item](Result<channels::Receipt, channels::HubError> receipt) {
                  if (receipt) receipt->subscribers += item.subscribers_elsewhere;
                  item.receipt = receipt;
                  if (--publication->unanswered_ == 0) publication->done_(*publication);
                });
  }
  publication->done_ = std::move(done);
  if (publication->unanswered_ == 0) publication->done_(*publication);
}

std::vector<std::string> Publication::channel_names() const {
  std::vector<std::string> names(items_.size());
  std::ranges::transform(items_, names.begin(), &Item::channel);
  return names;
}

const Publication::Item* Publication::first_failure() const {
  const auto failed = std::ranges::find_if(items_, [](const Item& item) { return !item.receipt; });
  return failed == items_.end() ? nullptr : &*failed;
}

bool Publication::is_settled() const { return std::ranges::none_of(items_, &Item::is_unpublished); }

net::HttpResponse Publication::response(const config::HubConfig& config) const {
  constexpr size_t usual_result_size = 96;
  std::string body;
  body.reserve(usual_result_size * (items_.size() + 1));
  body += R"({"results":[)";
  std::pair<channels::Epoch, std::string> last_epoch;  // consecutive items mostly share an epoch
  for (const Item& item : items_) {
    if (body.back() != '[') body += ',';
    append_json_members(body += '{', "channel", item.channel);
    if (!item.receipt) {
      const std::string cause = channels::describe(item.receipt.error(), config);
      identity::note_refusal("backend", "unavailable", cause, {},
                             {.subject = item.channel, .realm = Realm::shared});
      append_json_members(body, "error", cause);
      body += '}';
      continue;
    }
    const auto& [position, subscribers] = *item.receipt;
    if (last_epoch.second.empty() || last_epoch.first != position.epoch)
      last_epoch = {position.epoch, R"(,"epoch":")" + channels::to_text(position.epoch) + R"(","seq":)"};
    const fmt::format_int seq{position.seq};
    const fmt::format_int delivered{subscribers};
    body.append(last_epoch.second).append(seq.data(), seq.size());
    body.append(R"(,"delivered":)").append(delivered.data(), delivered.size()) += '}';
  }
  return net::HttpResponse::json(is_complete() ? 200 : 503, std::move(body += "]}"));
}

}  // namespace fanlight::protocols
