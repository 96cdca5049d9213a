#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/pinned.h"
#include "channels/overlap/node_card.h"

namespace fanlight::cluster {

// Where nodes that share something, but no cluster, can find each other. It belongs to one loop.
//
// What a Meeting relies on:
//  - Calls take effect, and are answered, in their order. The answer may come inside the call.
//  - A node is seen from when it has entered until it ends or is lost, even while it is stalled.
//  - A note reaches every node that was there when it was told, even if its sender ends at once.
//  - A node that enters again has a new name, or has missed no note.
class MeetingPlace : Pinned {
 public:
  using Nodes = std::map<std::string, channels::NodeCard>;  // by their names in this place

  class Listener {
   public:
    virtual void on_entered(std::string own_name) = 0;
    virtual void on_looked(Nodes others) = 0;
    virtual void on_note(const std::string& sender, std::string_view note) = 0;

    // A call has failed, or the place is out of reach. Calls that were under way may not be answered.
    virtual void on_lost() = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~MeetingPlace() = default;

  virtual void enter(Listener& listener) = 0;
  virtual void look() = 0;
  virtual void tell(std::string note) = 0;

  // Called a few times a second, for a place that has to fetch its notes.
  virtual void poll() {}

  // Whether the place has a reason of its own for look() to be called from time to time.
  [[nodiscard]] virtual bool wants_looks() const { return false; }
};

}  // namespace fanlight::cluster
