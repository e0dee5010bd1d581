#include "workload/server/exchanges.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <vector>

#include "base/clock.h"
#include "base/curl.h"
#include "base/error.h"
#include "base/interrupt.h"

namespace arbor {
namespace {

constexpr double k_watch_interval = 0.05;
constexpr size_t k_largest_page = 4'000'000;

void allow_descriptors(size_t count) {
  rlimit limit{};
  const rlim_t wanted = count + 256;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted) return;
  limit.rlim_cur = wanted;
  if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
    throw Error(Fault::machine, "{} streams need more open files than this user may have. Raise `ulimit -Hn`", count);
}

// libcurl's transfers under epoll, so that a chunk costs the same however many streams are open.
class Loop {
 public:
  Loop(const Endpoint& endpoint, size_t streams) : m_endpoint(endpoint) {
    if (!m_events || !m_multi) throw system_error("make a load");
    allow_descriptors(streams);
    curl_multi_setopt(m_multi.get(), CURLMOPT_SOCKETFUNCTION, on_interest);
    curl_multi_setopt(m_multi.get(), CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(m_multi.get(), CURLMOPT_MAXCONNECTS, static_cast<long>(streams));
    // Before the clock starts, as each takes a word with the sandbox.
    while (endpoint.open_socket && m_spare_sockets.size() < streams) m_spare_sockets.push_back(endpoint.open_socket());
    m_start = m_clock.now();
  }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() {
    for (const auto& [handle, transfer] : m_transfers) release(handle);
  }

  [[nodiscard]] double now() const { return m_clock.now() - m_start; }
  [[nodiscard]] size_t under_way() const { return m_transfers.size(); }
  [[nodiscard]] double last_heard() const { return m_last_heard; }

  void send(Exchange& exchange) {
    CURL* handle = curl_easy_init();
    Transfer& transfer = m_transfers.emplace(handle, Transfer{*this, exchange}).first->second;
    const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(handle, option, value); };
    aim(handle, m_endpoint.url + exchange.path);
    set(CURLOPT_NOPROXY, "*");
    set(CURLOPT_WRITEFUNCTION, on_body);
    set(CURLOPT_WRITEDATA, &transfer);
    if (m_endpoint.open_socket) {
      set(CURLOPT_OPENSOCKETFUNCTION, on_open);
      set(CURLOPT_OPENSOCKETDATA, this);
    }
    if (!exchange.body.empty()) {
      set(CURLOPT_HTTPHEADER, m_headers.get());
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(exchange.body.size()));
      set(CURLOPT_POSTFIELDS, exchange.body.data());
    }
    m_last_heard = exchange.sent = now();
    curl_multi_add_handle(m_multi.get(), handle);
    act(CURL_SOCKET_TIMEOUT);
  }

  // Waits for up to `seconds`. False if an exchange that ended has called off the rest.
  bool turn(double seconds) {
    long timer = -1;
    curl_multi_timeout(m_multi.get(), &timer);
    if (timer >= 0) seconds = std::min(seconds, static_cast<double>(timer) / 1000);
    const bool has_ended_one = static_cast<size_t>(m_running) < m_transfers.size();
    std::array<epoll_event, 256> ready;
    const int count = epoll_wait(m_events.get(), ready.data(), ready.size(),
                                 has_ended_one ? 0 : static_cast<int>(std::max(seconds, 0.0) * 1000));
    for (int i = 0; i < count; ++i) act(ready[static_cast<size_t>(i)].data.fd);
    act(CURL_SOCKET_TIMEOUT);
    int queued = 0;
    while (const CURLMsg* message = curl_multi_info_read(m_multi.get(), &queued)) {
      if (!end(message->easy_handle, message->data.result)) return false;
    }
    return true;
  }

 private:
  struct Transfer {
    Loop& loop;
    Exchange& exchange;
  };

  static size_t on_body(char* bytes, size_t /*one*/, size_t count, void* context) {
    const auto& [loop, exchange] = *static_cast<Transfer*>(context);
    loop.m_last_heard = loop.now();
    return !exchange.on_bytes || exchange.on_bytes({bytes, count}, loop.m_last_heard) ? count : 0;
  }

  static curl_socket_t on_open(void* context, curlsocktype /*purpose*/, curl_sockaddr* /*address*/) {
    Loop& loop = *static_cast<Loop*>(context);
    if (loop.m_spare_sockets.empty()) loop.m_spare_sockets.push_back(loop.m_endpoint.open_socket());
    const int owned_by_curl = fcntl(loop.m_spare_sockets.back().get(), F_DUPFD_CLOEXEC, 0);
    loop.m_spare_sockets.pop_back();
    return owned_by_curl;
  }

  static int on_interest(CURL* /*handle*/, curl_socket_t socket, int wanted, void* context, void* /*own*/) {
    const int events = static_cast<Loop*>(context)->m_events.get();
    epoll_event interest{
        ((wanted & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) | ((wanted & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U),
        {.fd = socket}};
    if (epoll_ctl(events, wanted == CURL_POLL_REMOVE ? EPOLL_CTL_DEL : EPOLL_CTL_MOD, socket, &interest) != 0 &&
        wanted != CURL_POLL_REMOVE)
      epoll_ctl(events, EPOLL_CTL_ADD, socket, &interest);
    return 0;
  }

  void act(curl_socket_t socket) {
    curl_multi_socket_action(m_multi.get(), socket,
                             socket == CURL_SOCKET_TIMEOUT ? 0 : CURL_CSELECT_IN | CURL_CSELECT_OUT, &m_running);
  }

  bool end(CURL* handle, CURLcode result) {
    Exchange& exchange = m_transfers.at(handle).exchange;
    exchange.ended = now();
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &exchange.status);
    if (result != CURLE_OK) exchange.fault = curl_easy_strerror(result);
    release(handle);
    m_transfers.erase(handle);
    return !exchange.on_end || exchange.on_end();
  }

  void release(CURL* handle) const {
    curl_multi_remove_handle(m_multi.get(), handle);
    curl_easy_cleanup(handle);
  }

  const Endpoint& m_endpoint;
  SteadyClock m_clock;
  Descriptor m_events{epoll_create1(EPOLL_CLOEXEC)};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> m_headers{
      curl_slist_append(curl_slist_append(nullptr, "Content-Type: application/json"), "Expect:"), curl_slist_free_all};
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> m_multi{curl_multi_init(), curl_multi_cleanup};
  std::map<CURL*, Transfer> m_transfers;
  std::vector<Descriptor> m_spare_sockets;
  int m_running = 0;
  double m_start = 0;
  double m_last_heard = 0;
};

}  // namespace

Halted perform(const Endpoint& endpoint, std::span<Exchange> exchanges, const Pace& pace) {
  Loop loop(endpoint, std::min(pace.concurrency, exchanges.size()));
  auto next = exchanges.begin();
  const auto has_free_stream = [&] { return next != exchanges.end() && loop.under_way() < pace.concurrency; };
  for (double next_watch = k_watch_interval; next != exchanges.end() || loop.under_way() > 0;) {
    while (has_free_stream() && next->due <= loop.now()) loop.send(*next++);
    if (!loop.turn(std::min(k_watch_interval, has_free_stream() ? next->due - loop.now() : INFINITY)))
      return Halted::by_caller;
    if (loop.now() < next_watch) continue;
    next_watch = loop.now() + k_watch_interval;
    stop_if_interrupted();
    if (endpoint.is_alive && !endpoint.is_alive()) return Halted::server_ended;
    if (loop.now() > pace.seconds || (loop.under_way() > 0 && loop.now() - loop.last_heard() > pace.silence))
      return Halted::timed_out;
  }
  return Halted::no;
}

Page fetch(const Endpoint& endpoint, const std::string& path, double seconds, const std::string& body) {
  Page page;
  Exchange exchange{.path = path, .body = body, .on_bytes = [&](std::string_view bytes, double /*moment*/) {
                      return page.body.append(bytes).size() <= k_largest_page;
                    }};
  perform(endpoint, {&exchange, 1}, {.seconds = seconds});
  page.status = exchange.status;
  return page;
}

}  // namespace arbor
