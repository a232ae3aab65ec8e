// A Ray cluster as a resource group. Each attempt is a Ray job, `burnish worker <task id>`, that
// asks for its instance type's resource. A node has one unit of that, so Ray both places the jobs
// and keeps them to one a machine.
//
// Nothing is remembered here: a job is named after its attempt, so a server that restarts finds it.
#pragma once

#include <string>

#include "service/http/client.h"
#include "service/work/group.h"

namespace burnish::service {

// What a node passes to `ray start --resources`.
std::string ray_resource(std::string_view instance_type);

class RayGroup : public Group {
 public:
  // `dashboard` is the head's, and `server` is ours as the nodes see it.
  RayGroup(std::string name, const http::Url& dashboard, const http::Url& server, Tasks& tasks);

  std::string_view kind() const override { return "ray"; }
  std::vector<std::string> instance_types() const override;
  void wake() override { rounds_.wake(); }
  void halt(const Attempt& attempt) override;
  void close() override { rounds_.stop(); }

 private:
  void follow_all(const std::stop_token& stop);
  void follow(const Attempt& attempt);
  Json find_job(const Attempt& attempt) const;
  void submit(const Attempt& attempt) const;

  http::Client ray_;
  std::string server_;
  Tasks& tasks_;
  // So that a log is told of a trouble once, rather than every second.
  std::string last_trouble_;
  Rounds rounds_;
};

}  // namespace burnish::service
