#include "protocols/control/gather.h"

namespace fanlight::protocols {

void ask_all_nodes(const Services& services, std::string_view topic, std::string question, Answerer own,
                   Callback<cluster::Replies> done) {
  net::Loop& loop = services.loop();
  auto add_own = [&loop, question, own = std::move(own),
                  done = std::move(done)](cluster::Replies replies) mutable {
    own(Json::trusted(question),
        [&loop, replies = std::move(replies), done = std::move(done)](std::string answer) mutable {
          replies.values.push_back(std::move(answer));
          loop.answer(std::move(done), std::move(replies));
        });
  };
  if (services.cluster == nullptr) return add_own({});
  services.cluster->ask(topic, std::move(question), loop, std::move(add_own));
}

}  // namespace fanlight::protocols
