#include <nlohmann/json.hpp>

#include "base/text.h"
#include "optimize/words.h"
#include "service/api/routes.h"
#include "service/api/shape_advisor.h"
#include "service/http/multipart.h"
#include "service/support/archive.h"
#include "service/support/json.h"

namespace burnish::service {
namespace {

std::string read_form_value(http::Multipart& form) {
  constexpr size_t kMaxBytes = 4096;
  std::string value;
  for (std::string_view piece = form.read_piece(); !piece.empty(); piece = form.read_piece()) {
    if (value.append(piece).size() > kMaxBytes) fail("is over {} bytes", kMaxBytes);
  }
  return value;
}

void receive_file(http::Multipart& form, const std::string& filename, const Scratch& scratch,
                  Allowance& allowance) {
  const fs::path name = inner_path(filename);
  // Only the suffix tells, since .npz and .pt files are zip archives too. One inside an uploaded
  // folder is a file like any other.
  if (lowercase(filename).ends_with(".zip") && !name.has_parent_path()) {
    const fs::path archive = scratch / "archives" / name.filename();
    write_new_file(archive, [&] { return form.read_piece(); });
    unpack(archive, scratch / "files", allowance);
    return discard(archive);
  }
  allowance.spend(0, 1);
  write_new_file(scratch / "files" / name, [&] {
    const std::string_view piece = form.read_piece();
    allowance.spend(piece.size(), 0);
    return piece;
  });
}

Json receive_upload(http::Request& request, const State& state, Catalog& catalog) {
  request.limit(state.max_upload_bytes);
  http::Multipart form(request.head.header("content-type"), [&] { return request.read_piece(); });
  const Scratch scratch(state.home.temporary());
  Allowance allowance = {state.max_upload_bytes};
  Json fields = Json::object();
  while (const std::optional<http::Multipart::Part> part = form.next()) {
    if (!part->filename) {
      const std::string value = blaming(part->name, [&] { return read_form_value(form); });
      if (!value.empty()) fields[part->name] = value;
      expect_keys(fields, {"name", "version", "source"});
    } else if (!part->filename->empty()) {
      blaming("file", [&] { receive_file(form, *part->filename, scratch, allowance); });
    }
  }
  if (!fs::exists(scratch / "files")) blaming("file", [] { fail("is missing"); });
  return catalog.add_upload(fields, scratch / "files");
}

void add_entry_routes(http::Router& router, State& state, Catalog& catalog) {
  const std::string path = "/api/v1/" + catalog.plural();
  router.add("GET " + path, [&](http::Request& request) {
    return http::json_response({{catalog.plural(), catalog.list(request.query("source"))}});
  });
  router.add("POST " + path, [&](http::Request& request) {
    const bool is_upload = http::Multipart::is_type(request.head.header("content-type"));
    return http::json_response(
        is_upload ? receive_upload(request, state, catalog) : catalog.add(request.read_json()),
        kCreated);
  });
  router.add("DELETE " + path, [&](http::Request& request) {
    // Some clients put them in the body, as they do to register one.
    Json which = request.read_json();
    expect_keys(which, {"name", "version"});
    for (const char* key : {"name", "version"}) {
      if (const std::optional<std::string> value = request.query(key)) which[key] = *value;
    }
    catalog.remove(field(which, "name", as_text), optional_field(which, "version", as_version));
    return http::Response();
  });
  router.add("DELETE " + path + "/{}", [&](http::Request& request) {
    catalog.remove(request.parameters[0]);
    return http::Response();
  });
}

Json judge_tensor_info(State& state, ShapeAdvisor& advisor, const Json& request) {
  expect_keys(request, {"text", "models"});
  const std::string text = field(request, "text", as_text);
  std::vector<ChosenModel> models;
  if (const Json* choices = member(request, "models")) {
    blaming("models", [&] {
      for (const Json& choice : as_list(*choices, kMaxModelsInRequest)) {
        models.push_back(choose_model(state, choice));
      }
    });
  }
  try {
    advisor.check(text, models);
    return {{"valid", true}, {"error", nullptr}};
  } catch (const Error& error) {
    return {{"valid", false}, {"error", error.what()}};
  }
}

}  // namespace

void add_catalog_routes(http::Router& router, State& state) {
  add_entry_routes(router, state, state.models);
  add_entry_routes(router, state, state.datasets);

  const auto advisor = std::make_shared<ShapeAdvisor>(state);
  router.add("GET /api/v1/models/{}/tensor-info", [&state, advisor](http::Request& request) {
    const Json entry = state.models.get(request.parameters[0]);
    return http::json_response(advisor->suggest(choose_file(state, entry, request.query("file"))));
  });
  router.add("POST /api/v1/tensor-info", [&state, advisor](http::Request& request) {
    return http::json_response(judge_tensor_info(state, *advisor, request.read_json()));
  });
}

}  // namespace burnish::service
