// The commands of the service and of its client. All throw Error when they fail.
#pragma once

#include <string>

#include "cli/arguments_service.h"

namespace burnish::cli {

// BURNISH_TOKEN, or nothing.
std::string given_token();

void serve_command(const ServiceArguments& arguments);
void worker_command(const ServiceArguments& arguments);

void task_create(const ServiceArguments& arguments);
void task_list(const ServiceArguments& arguments);
void task_show(const ServiceArguments& arguments);
void task_stop(const ServiceArguments& arguments);
void task_restart(const ServiceArguments& arguments);
void task_save(const ServiceArguments& arguments);
void task_tag(const ServiceArguments& arguments);
void task_delete(const ServiceArguments& arguments);

// For `model` and `dataset` alike.
void catalog_add(const ServiceArguments& arguments);
void catalog_list(const ServiceArguments& arguments);
void catalog_delete(const ServiceArguments& arguments);

void model_deploy(const ServiceArguments& arguments);
void model_download(const ServiceArguments& arguments);
void service_list(const ServiceArguments& arguments);
void service_delete(const ServiceArguments& arguments);

}  // namespace burnish::cli
