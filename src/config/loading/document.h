#pragma once

#include <filesystem>
#include <string>

#include "config/loading/draft.h"

namespace fanlight::config {

struct ConfigDocument {
  std::string name;  // as errors call it
  std::string text;
  std::filesystem::path file;  // empty when a variable holds the text
};

// Reads the TOML into the draft.
void read_document(const ConfigDocument& document, ConfigDraft& draft);

}  // namespace fanlight::config
