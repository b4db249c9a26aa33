#include "systemd/bus.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include <cstring>

#include "fsops/error.hpp"
#include "fsops/socket.hpp"

namespace mcd::systemd {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Event = std::unique_ptr<sd_event, decltype(&sd_event_unref)>;

constexpr const char* bus_socket = "/run/dbus/system_bus_socket";
constexpr const char* private_socket = "/run/systemd/private";
// Early in a boot the bus socket accepts connections long before a daemon answers them.
constexpr auto greeting_limit = 10s;
constexpr std::size_t most_results = 4096;

int check(int result, const std::string& operation) {
  if (result >= 0) return result;
  const bool is_closed = result == -ENOTCONN || result == -ECONNRESET || result == -EPIPE;
  throw BusError(is_closed ? SD_BUS_ERROR_DISCONNECTED : SD_BUS_ERROR_FAILED,
                 fmt::format("cannot {}: {}", operation, std::strerror(-result)));
}

Event default_event() {
  sd_event* event = nullptr;
  check(sd_event_default(&event), "create the event loop");
  return {event, sd_event_unref};
}

std::uint64_t microseconds(Clock::duration duration) {
  return std::chrono::duration_cast<std::chrono::microseconds>(duration).count();
}

std::string sender_of(sd_bus_message* message) {
  const char* sender = sd_bus_message_get_sender(message);
  return sender != nullptr ? sender : "";
}

}  // namespace

bool BusError::is_unanswered() const {
  return name_ == SD_BUS_ERROR_DISCONNECTED || name_ == SD_BUS_ERROR_NO_REPLY || name_ == SD_BUS_ERROR_TIMEOUT ||
         name_ == SD_BUS_ERROR_NO_SERVER || name_ == SD_BUS_ERROR_SERVICE_UNKNOWN ||
         name_ == SD_BUS_ERROR_NAME_HAS_NO_OWNER;
}

BusObject manager_object() {
  return {"org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"};
}

std::string Reply::sender() const { return sender_of(message_.get()); }

std::vector<std::string> Reply::texts() const {
  auto* message = message_.get();
  check(sd_bus_message_rewind(message, 1), "read a reply");
  check(sd_bus_message_enter_container(message, 'v', "as"), "read a reply");
  check(sd_bus_message_enter_container(message, 'a', "s"), "read a reply");
  std::vector<std::string> values;
  for (;;) {
    const char* value = "";
    const int found = sd_bus_message_read_basic(message, 's', &value);
    check(found, "read a reply");
    if (found == 0) return values;
    values.emplace_back(value);
  }
}

std::string Reply::text() const {
  auto* message = message_.get();
  char type = 0;
  const char* contents = nullptr;
  check(sd_bus_message_rewind(message, 1), "read a reply");
  check(sd_bus_message_peek_type(message, &type, &contents), "read a reply");
  if (type == 'v') {
    check(sd_bus_message_enter_container(message, type, contents), "read a reply");
    type = contents[0];
  }
  if (type == '(') {
    check(sd_bus_message_enter_container(message, 'r', "uo"), "read a reply");
    check(sd_bus_message_skip(message, "u"), "read a reply");
    type = 'o';
  }
  if (type == 'b') {
    int value = 0;
    check(sd_bus_message_read_basic(message, type, &value), "read a reply");
    return value != 0 ? "true" : "false";
  }
  if (type == 'u' || type == 'i') {
    std::uint32_t value = 0;  // No signed one that the agent reads is negative.
    check(sd_bus_message_read_basic(message, type, &value), "read a reply");
    return std::to_string(value);
  }
  if (type == 't') {
    std::uint64_t value = 0;
    check(sd_bus_message_read_basic(message, type, &value), "read a reply");
    return std::to_string(value);
  }
  const char* value = "";
  check(type == 's' || type == 'o' ? sd_bus_message_read_basic(message, type, &value) : -EBADMSG, "read a reply");
  return value;
}

bool Bus::has_socket(const fsops::Root& root) {
  return root.inspect(bus_socket, fsops::Follow::all).type == fsops::Type::special ||
         root.inspect(private_socket, fsops::Follow::all).type == fsops::Type::special;
}

std::unique_ptr<Bus> Bus::connect(const fsops::Root& root) {
  std::string causes;
  for (const bool is_direct : {false, true}) {
    try {
      return std::make_unique<Bus>(root, is_direct ? private_socket : bus_socket, is_direct);
    } catch (const std::runtime_error& error) {
      causes += (causes.empty() ? "" : "; ") + std::string(error.what());
    }
  }
  throw BusError(SD_BUS_ERROR_NO_SERVER, fmt::format("systemd does not answer beneath {}: {}", root.path(), causes));
}

bool Bus::wait(const std::function<bool()>& done, Duration limit) {
  const auto event = default_event();
  const auto deadline = Clock::now() + limit;
  for (auto now = Clock::now(); !done() && now < deadline; now = Clock::now()) {
    const int result = sd_event_run(event.get(), microseconds(deadline - now));
    if (result != -EINTR) check(result, "run the event loop");
  }
  return done();
}

Bus::Bus(const fsops::Root& root, const std::string& socket_path, bool is_direct) : is_direct_(is_direct) {
  const auto socket = fsops::connect_beneath(root, socket_path, SOCK_STREAM);
  const auto operation = "use " + socket_path;
  sd_bus* bus = nullptr;
  check(sd_bus_new(&bus), operation);
  bus_.reset(bus);
  const int owned = fsops::must("use", socket_path, [&] { return ::fcntl(socket.get(), F_DUPFD_CLOEXEC, 3); });
  check(sd_bus_set_fd(bus, owned, owned), operation);
  check(sd_bus_set_bus_client(bus, is_direct ? 0 : 1), operation);
  check(sd_bus_start(bus), operation);
  check(sd_bus_attach_event(bus, default_event().get(), SD_EVENT_PRIORITY_NORMAL), operation);

  // Whoever queues a job hears of its end without subscribing to everything else.
  const auto manager = manager_object();
  check(sd_bus_match_signal_async(bus, nullptr, is_direct ? nullptr : manager.service, manager.path.c_str(),
                                  manager.interface, "JobRemoved", on_job_removed, nullptr, this),
        operation);
  try {
    call({manager.service, manager.path, "org.freedesktop.DBus.Peer"}, "Ping", {}, greeting_limit);
  } catch (const BusError& error) {
    throw BusError(error.name(), fmt::format("cannot {}: {}", operation, error.what()));
  }
}

Reply Bus::call(const BusObject& object, const char* method, const std::vector<Argument>& arguments, Duration limit) {
  const auto operation = std::string("call ") + method;
  sd_bus_message* made = nullptr;
  check(
      sd_bus_message_new_method_call(bus_.get(), &made, object.service, object.path.c_str(), object.interface, method),
      operation);
  const std::unique_ptr<sd_bus_message, decltype(&sd_bus_message_unref)> request(made, sd_bus_message_unref);
  for (const auto& argument : arguments) {
    const auto* text = std::get_if<std::string>(&argument);
    const auto* number = std::get_if<std::uint64_t>(&argument);
    check(text != nullptr     ? sd_bus_message_append(made, "s", text->c_str())
          : number != nullptr ? sd_bus_message_append(made, "t", *number)
                              : sd_bus_message_append(made, "b", static_cast<int>(std::get<bool>(argument))),
          operation);
  }

  const auto keep = [](sd_bus_message* message, void* place, sd_bus_error*) {
    *static_cast<sd_bus_message**>(place) = sd_bus_message_ref(message);
    return 0;
  };
  sd_bus_message* answer = nullptr;
  sd_bus_slot* pending = nullptr;
  check(sd_bus_call_async(bus_.get(), &pending, made, keep, &answer, microseconds(limit)), operation);
  const std::unique_ptr<sd_bus_slot, decltype(&sd_bus_slot_unref)> slot(pending, sd_bus_slot_unref);
  wait([&] { return answer != nullptr || !is_open(); }, limit);
  if (answer == nullptr && !is_open()) throw BusError(SD_BUS_ERROR_DISCONNECTED, "the connection was closed");
  if (answer == nullptr) throw BusError(SD_BUS_ERROR_TIMEOUT, std::string("no answer to ") + method);

  Reply reply(answer);
  sd_bus_message_unref(answer);
  if (const auto* error = sd_bus_message_get_error(answer)) {
    throw BusError(error->name, error->message != nullptr ? error->message : error->name);
  }
  return reply;
}

int Bus::on_job_removed(sd_bus_message* message, void* self, sd_bus_error*) {
  std::uint32_t id = 0;
  const char* job = nullptr;
  const char* unit = nullptr;
  const char* result = nullptr;
  auto& results = static_cast<Bus*>(self)->results_;
  // An idle connection hears of other people's jobs too.
  if (results.size() >= most_results) results.clear();
  if (sd_bus_message_read(message, "uoss", &id, &job, &unit, &result) > 0) results[{sender_of(message), job}] = result;
  return 0;
}

std::optional<std::string> Bus::result_of(const Reply& queued) const {
  const auto found = results_.find({queued.sender(), queued.text()});
  return found != results_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace mcd::systemd
