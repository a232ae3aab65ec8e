#include "service/inference/endpoint.h"

#include <algorithm>
#include <cctype>

#include "base/cpu.h"
#include "service/support/refusal.h"

namespace burnish::service {

Model load_privately(const fs::path& path, const fs::path& folder, int threads) try {
  const Scratch scratch(folder);
  fs::copy_file(path, scratch / "model");
  return Model::load(scratch / "model", threads);
} catch (const std::exception&) {
  // If the file is at fault, this says so by its own name.
  return Model::load(path, threads);
}

std::vector<Tensor> Version::run(std::span<const Tensor> inputs) {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.emplace_back(model);
  Context context = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();

  const std::span<const Tensor> results = context.run(inputs);
  std::vector<Tensor> outputs(results.begin(), results.end());
  lock.lock();
  idle_.push_back(std::move(context));
  return outputs;
}

// Holds a core while it lives, and then hands it to the request that has waited longest.
class Endpoint::Turn {
 public:
  explicit Turn(Endpoint& endpoint) : endpoint_(endpoint) {
    std::unique_lock lock(endpoint_.mutex_);
    if (endpoint_.idle_cores_ > 0) {
      --endpoint_.idle_cores_;
      return;
    }
    endpoint_.waiting_.push_back(this);
    called_.wait(lock, [this] { return is_called_; });
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  ~Turn() {
    const std::scoped_lock lock(endpoint_.mutex_);
    if (endpoint_.waiting_.empty()) {
      ++endpoint_.idle_cores_;
      return;
    }
    Turn& next = *endpoint_.waiting_.front();
    endpoint_.waiting_.pop_front();
    next.is_called_ = true;
    next.called_.notify_one();
  }

 private:
  Endpoint& endpoint_;
  std::condition_variable called_;
  bool is_called_ = false;
};

Endpoint::Ticket::Ticket(Endpoint& endpoint) : endpoint_(endpoint) {
  const std::scoped_lock lock(endpoint_.mutex_);
  if (endpoint_.traffic_.in_flight == endpoint_.capacity_) {
    ++endpoint_.traffic_.refused;
    refuse(kTooManyRequests, "the model has {} requests already; try again shortly",
           endpoint_.capacity_);
  }
  ++endpoint_.traffic_.in_flight;
}

Endpoint::Ticket::~Ticket() {
  const double seconds = timer_.seconds();
  const std::scoped_lock lock(endpoint_.mutex_);
  Traffic& traffic = endpoint_.traffic_;
  --traffic.in_flight;
  ++(has_succeeded_ ? traffic.answered : traffic.failed);
  if (!has_succeeded_) return;
  traffic.seconds += seconds;
  for (size_t i = 0; i < traffic.within.size(); ++i) {
    traffic.within[i] += seconds <= Traffic::kBuckets[i];
  }
}

std::vector<Tensor> Endpoint::Ticket::run(Version& version, std::span<const Tensor> inputs) {
  const Turn turn(endpoint_);
  return version.run(inputs);
}

Endpoint::Endpoint(std::shared_ptr<Version> version, int queue)
    : version_(std::move(version)), idle_cores_(usable_cores()), capacity_(idle_cores_ + queue) {}

std::shared_ptr<Version> Endpoint::version() const {
  const std::scoped_lock lock(mutex_);
  return version_;
}

void Endpoint::replace(std::shared_ptr<Version> version) {
  const std::scoped_lock lock(mutex_);
  version_.swap(version);
}

Traffic Endpoint::traffic() const {
  const std::scoped_lock lock(mutex_);
  return traffic_;
}

void Endpoints::check_name(std::string_view name) {
  constexpr size_t kMaxLength = 64;
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) || c == '.' || c == '_' || c == '-';
  };
  if (name.empty() || name.size() > kMaxLength || !std::ranges::all_of(name, is_plain) ||
      !std::isalnum(static_cast<unsigned char>(name[0]))) {
    fail("a service's name has up to {} letters, digits and ._-, and starts with a letter or digit",
         kMaxLength);
  }
}

void Endpoints::put(const std::string& name, int64_t version, Model model) {
  auto loaded = std::make_shared<Version>(version, std::move(model));
  if (const std::shared_ptr<Endpoint> endpoint = find(name)) {
    return endpoint->replace(std::move(loaded));
  }
  const std::scoped_lock lock(mutex_);
  endpoints_[name] = std::make_shared<Endpoint>(std::move(loaded), queue_);
}

void Endpoints::remove(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  endpoints_.erase(name);
}

std::shared_ptr<Endpoint> Endpoints::find(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = endpoints_.find(name);
  return found == endpoints_.end() ? nullptr : found->second;
}

Endpoints::ByName Endpoints::all() const {
  const std::scoped_lock lock(mutex_);
  return endpoints_;
}

}  // namespace burnish::service
