#include "cluster/notices.h"

#include "base/json/json_writer.h"

namespace fanlight::cluster {
namespace {

constexpr size_t max_unsent_bytes = 16 * megabyte;
constexpr auto answer_time = 3s;

}  // namespace

Notices::Notices(net::Loop& loop, Bus& bus) : loop_{loop}, bus_{bus} { bus_.add("notices", *this); }

void Notices::tell(std::string_view topic, std::string_view data) {
  queue(json_object("topic", topic, "data", raw_json(data)));
}

void Notices::ask(std::string_view topic, std::string_view data, Callback<Replies> done) {
  if (questions_.empty()) deadline_timer_.start(answer_time);
  questions_[++last_question_] = {loop_.now() + answer_time, std::move(done)};
  queue(json_object("topic", topic, "question", last_question_, "data", raw_json(data)));
}

void Notices::queue(std::string item) {
  if (unsent_index_.contains(item)) return;
  if (unsent_bytes_ > max_unsent_bytes) {
    has_overflowed_ = true;
    return;
  }
  unsent_bytes_ += item.size();
  unsent_index_.insert(unsent_.emplace_back(std::move(item)));
  bus_.wake();
}

void Notices::write(std::string& message, size_t room) {
  const size_t end = message.size() + room;
  message += std::exchange(has_overflowed_, false) ? R"([{"lost":true})" : "[";
  for (; !unsent_.empty() && message.size() < end; unsent_.pop_front()) {
    if (message.back() != '[') message += ',';
    message += unsent_.front();
    unsent_bytes_ -= unsent_.front().size();
    unsent_index_.erase(unsent_.front());
  }
  message += ']';
}

void Notices::read(NodeId node, Json value) {
  for (const auto& [key, item] : value.children()) {
    if (node == bus_.own()) {
      hear_own_question(item["question"].as_uint().value_or(0));
    } else if (item["lost"].exists()) {
      on_missed(node);
    } else if (item["to"].exists()) {
      hear_reply(node, item);
    } else {
      hear(node, item);
    }
  }
  if (value.exists()) finish_answered();
}

void Notices::hear(NodeId node, Json notice) {
  Callback<std::string> reply;
  if (const auto question = notice["question"].as_uint()) {
    reply = [this, node, question](const std::string& data) {
      loop_.post(std::bind_front(&Notices::queue, this,
                                 json_object("to", node, "answers", question, "data", raw_json(data))));
    };
  }
  const auto handler = handlers_.find(notice["topic"].as_string().value_or(""));
  if (handler != handlers_.end()) return handler->second.on_notice(notice["data"], std::move(reply));
  if (reply) reply("null");
}

void Notices::hear_own_question(std::uint64_t number) {
  const auto question = questions_.find(number);
  if (question != questions_.end()) std::erase(question->second.awaited.emplace(bus_.nodes()), bus_.own());
}

void Notices::hear_reply(NodeId node, Json reply) {
  if (reply["to"].as_uint() != bus_.own()) return;
  const auto question = questions_.find(reply["answers"].as_uint().value_or(0));
  if (question == questions_.end() || !question->second.awaited) return;
  std::erase(*question->second.awaited, node);
  question->second.replies.values.emplace_back(reply["data"].raw());
}

void Notices::on_missed(NodeId node) {
  if (node == bus_.own()) return;
  for (auto& [topic, handler] : handlers_) {
    if (handler.on_missed) handler.on_missed();
  }
}

// Notices that the node had not sent yet are lost with it, so the handlers are told that some may be missing.
void Notices::on_gone(NodeId node, NodeId /*said_by*/) {
  for (auto& [number, question] : questions_) {
    if (question.awaited) std::erase(*question.awaited, node);
  }
  finish_answered();
  on_missed(node);
}

void Notices::finish_answered() {
  const Instant now = loop_.now();
  for (auto entry = questions_.begin(); entry != questions_.end();) {
    Question& question = entry->second;
    question.replies.is_complete = question.awaited && question.awaited->empty();
    if (!question.replies.is_complete && now < question.deadline) {
      ++entry;
      continue;
    }
    loop_.answer(std::move(question.done), std::move(question.replies));
    entry = questions_.erase(entry);
  }
  if (!questions_.empty())
    deadline_timer_.start(std::chrono::ceil<Duration>(questions_.begin()->second.deadline - now));
}

}  // namespace fanlight::cluster
