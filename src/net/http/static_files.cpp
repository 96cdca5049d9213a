#include "net/http/static_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include <fmt/core.h>

#include "base/text.h"

namespace fanlight::net {
namespace {

namespace fs = std::filesystem;

constexpr size_t file_page_size = 64 * kilobyte;

std::optional<fs::path> resolve_under(const fs::path& root, const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error || std::ranges::mismatch(root, real).in1 != root.end()) return std::nullopt;
  return real;
}

Pager file_pager(Descriptor file, size_t size) {
  return [file = std::move(file), left = size](std::string& page) mutable {
    page.resize(std::min(left, file_page_size));
    if (::read(file.number(), page.data(), page.size()) != std::ssize(page)) return PageOutcome::failed;
    left -= page.size();
    return left == 0 ? PageOutcome::last : PageOutcome::more;
  };
}

bool is_unchanged(const HttpRequest& request, std::string_view tag, std::string_view modified) {
  const auto known_tags = request.header_items("If-None-Match");
  if (known_tags.empty()) return request.header("If-Modified-Since") == modified;
  return std::ranges::any_of(known_tags,
                             [tag](std::string_view known) { return known == "*" || known.ends_with(tag); });
}

HttpResponse file_not_found() { return HttpResponse::text(404, "not found"); }

HttpResponse serve_file(const HttpRequest& request, const fs::path& path, std::string_view content_type) {
  // Without O_NONBLOCK, opening a named pipe would stop the worker.
  Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  if (!file.is_open() && (errno == EMFILE || errno == ENFILE)) return HttpResponse::text(503, errno_text());
  struct stat info{};
  if (!file.is_open() || ::fstat(file.number(), &info) != 0 || !S_ISREG(info.st_mode))
    return file_not_found();

  const std::string tag =
      fmt::format("\"{:x}-{:x}-{:x}\"", info.st_mtim.tv_sec, info.st_mtim.tv_nsec, info.st_size);
  const std::string modified = http_date(WallTime{std::chrono::seconds{info.st_mtim.tv_sec}});
  HttpResponse response{.status = 304};
  if (!is_unchanged(request, tag, modified)) {
    response = HttpResponse::of(200, content_type, {});
    response.paged_size = info.st_size;
    response.pager = file_pager(std::move(file), response.paged_size);
  }
  return std::move(response)
      .with("ETag", tag)
      .with("Last-Modified", modified)
      .with("Cache-Control", "no-cache");
}

HttpResponse serve_static(const config::RouteConfig& config, const HttpRequest& request) {
  if (request.method != "GET" && request.method != "HEAD") {
    return HttpResponse::text(405, "files are only read").with("Allow", "GET, HEAD");
  }
  const auto relative = percent_decode(std::string_view{request.path}.substr(config.path.size()));
  if (!relative) return HttpResponse::text(400, "the path has a malformed % escape");
  fs::path named = config.root;
  for (const std::string_view segment : split(*relative, '/')) {
    if ((segment.starts_with('.') && segment != ".well-known") ||
        segment.find('\0') != std::string_view::npos) {
      return file_not_found();
    }
    if (!segment.empty()) named /= segment;
  }
  auto real = resolve_under(config.root, named);
  if (std::error_code error; real && fs::is_directory(*real, error)) {
    if (!request.path.ends_with('/')) {
      // One slash only: a Location that starts with two names another host.
      const std::string_view folder =
          std::string_view{request.path}.substr(request.path.find_first_not_of("/\\"));
      return HttpResponse::text(301, "moved")
          .with("Location", fmt::format("/{}/{}{}", folder, request.query.empty() ? "" : "?", request.query));
    }
    real = resolve_under(config.root, named /= "index.html");
  }
  return real ? serve_file(request, *real, content_type_of(named.native())) : file_not_found();
}

}  // namespace

Route static_files_route(const config::RouteConfig& config) {
  return {.path = config.path,
          .serve = [config](const HttpRequest& request,
                            const HttpReply& reply) { reply.send(serve_static(config, request)); },
          .reach = Route::Reach::subtree};
}

std::string_view content_type_of(std::string_view file_name) {
  static const std::map<std::string_view, std::string_view> by_extension{
      {"avif", "image/avif"},
      {"css", "text/css; charset=utf-8"},
      {"csv", "text/csv; charset=utf-8"},
      {"gif", "image/gif"},
      {"htm", "text/html; charset=utf-8"},
      {"html", "text/html; charset=utf-8"},
      {"ico", "image/x-icon"},
      {"jpeg", "image/jpeg"},
      {"jpg", "image/jpeg"},
      {"js", "text/javascript; charset=utf-8"},
      {"json", "application/json"},
      {"map", "application/json"},
      {"md", "text/markdown; charset=utf-8"},
      {"mjs", "text/javascript; charset=utf-8"},
      {"mp3", "audio/mpeg"},
      {"mp4", "video/mp4"},
      {"pdf", "application/pdf"},
      {"png", "image/png"},
      {"svg", "image/svg+xml"},
      {"ttf", "font/ttf"},
      {"txt", "text/plain; charset=utf-8"},
      {"wasm", "application/wasm"},
      {"webm", "video/webm"},
      {"webmanifest", "application/manifest+json"},
      {"webp", "image/webp"},
      {"woff", "font/woff"},
      {"woff2", "font/woff2"},
      {"xml", "application/xml"},
  };
  const std::string_view extension = file_name.substr(file_name.rfind('.') + 1);
  for (const auto& [known, type] : by_extension) {
    if (equals_ignoring_case(known, extension)) return type;
  }
  return "application/octet-stream";
}

}  // namespace fanlight::net
