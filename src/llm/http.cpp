#include "llm/http.h"

#include <curl/curl.h>

#include <ctime>
#include <memory>

#include "base/clock.h"
#include "base/curl.h"
#include "base/error.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/units.h"

namespace arbor {
namespace {

constexpr size_t k_largest_reply = 64'000'000;
constexpr double k_longest_reply = 6;  // in spans of silence, for one that only ever sends signs of life

struct Transfer {
  const HttpRequest& request;
  HttpResponse response;
  SteadyClock clock;
  double start = clock.now();
  double last_heard = start;
};

size_t on_body(char* bytes, size_t /*one*/, size_t count, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  transfer.last_heard = transfer.clock.now();
  transfer.response.body.append(bytes, count);
  if (transfer.response.body.size() <= k_largest_reply) return count;
  transfer.response.fault = "the reply is over " + format_bytes(k_largest_reply);
  return 0;
}

size_t on_header(char* bytes, size_t /*one*/, size_t count, void* context) {
  const std::string_view line(bytes, count);
  if (const size_t colon = line.find(':'); colon != std::string_view::npos)
    static_cast<Transfer*>(context)->response.headers[lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
  return count;
}

std::string reason_to_give_up(const Transfer& transfer) {
  const double silence = transfer.request.silence;
  if (is_interrupted()) return "it was interrupted";
  if (transfer.clock.now() - transfer.last_heard > silence) return "nothing came for " + format_duration(silence);
  const double longest = std::max(k_longest_reply * silence, 60.0);
  return transfer.clock.now() - transfer.start > longest ? "the reply was not over after " + format_duration(longest)
                                                         : "";
}

}  // namespace

HttpResponse CurlNetwork::send(const HttpRequest& request) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) throw Error(Fault::machine, "cannot start libcurl: {}", curl_easy_strerror(started));
  Transfer transfer{request};
  curl_slist* list = curl_slist_append(nullptr, "Expect:");
  for (const std::string& header : request.headers) list = curl_slist_append(list, header.c_str());
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(list, curl_slist_free_all);
  const std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> loop(curl_multi_init(), curl_multi_cleanup);
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(handle.get(), option, value); };
  const std::string direct =
      "localhost,127.0.0.1,::1," + environment_value("no_proxy") + "," + environment_value("NO_PROXY");
  // Redirects are not followed: they would take the key to another host.
  aim(handle.get(), request.url);
  set(CURLOPT_HTTPHEADER, list);
  set(CURLOPT_USERAGENT, "arbor");
  set(CURLOPT_NOPROXY, direct.c_str());
  set(CURLOPT_CONNECTTIMEOUT, 30L);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_WRITEFUNCTION, on_body);
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_HEADERFUNCTION, on_header);
  set(CURLOPT_HEADERDATA, &transfer);
  if (!request.body.empty()) set(CURLOPT_POSTFIELDS, request.body.c_str());

  HttpResponse& response = transfer.response;
  curl_multi_add_handle(loop.get(), handle.get());
  for (int running = 1; curl_multi_perform(loop.get(), &running) == CURLM_OK && running > 0;) {
    response.fault = reason_to_give_up(transfer);
    if (!response.fault.empty()) break;
    curl_multi_poll(loop.get(), nullptr, 0, 100, nullptr);
  }
  int waiting = 0;
  const CURLMsg* end = curl_multi_info_read(loop.get(), &waiting);
  if (end != nullptr && end->data.result != CURLE_OK && response.fault.empty())
    response.fault = curl_easy_strerror(end->data.result);
  long status = 0;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  response.status = static_cast<int>(status);
  curl_multi_remove_handle(loop.get(), handle.get());
  return response;
}

void CurlNetwork::wait(double seconds) {
  pause_for(seconds);
}

double seconds_until(const std::string& date) {
  const time_t moment = curl_getdate(date.c_str(), nullptr);
  return moment < 0 ? -1 : std::max(std::difftime(moment, std::time(nullptr)), 0.0);
}

}  // namespace arbor
