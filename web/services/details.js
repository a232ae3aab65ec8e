import { api, ApiError, urlOf } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { go, withQuery } from "../lib/router.js";
import { ago, count, milliseconds } from "../lib/words.js";
import { codeBlock } from "../ui/code.js";
import { figures, heading, section, status } from "../ui/parts.js";
import { live, loaded, reason } from "../ui/states.js";
import { tabs } from "../ui/tabs.js";
import { curlExample, pythonExample } from "./examples.js";
import { deleteButton } from "./list.js";
import { describe } from "./metadata.js";
import { tryForm } from "./try.js";

function summary(service) {
  const href = withQuery("#/optimized", { search: service.optimized_model });
  return [
    heading({
      title: service.name,
      badge: status(service.status),
      about: [h("a", { href }, service.model_name),
        ` on ${service.instance_type} · deployed ${ago(service.deployed)}`],
      back: { label: "Services", href: "#/services" },
      actions: deleteButton(service, () => go("#/services")),
    }),
    reason("The service failed", service.error),
    figures({
      "Requests": count(service.requests),
      "Errors": count(service.errors),
      "Mean time": milliseconds(service.mean_ms),
      "Version": service.version,
    }),
  ];
}

function usage(service, answered) {
  const url = urlOf(service.url);
  return loaded(() => describe(service), (model) => h("div.columns",
    section("Try it", "Sends one request from this page.", tryForm(service.url, model, answered)),
    section("Call it", "By the Open Inference Protocol, with the token in BURNISH_TOKEN.",
      codeBlock(url.href),
      tabs("Client", {
        tritonclient: codeBlock(pythonExample(url, model)),
        curl: codeBlock(curlExample(url, model)),
      }))));
}

export function servicePage({ name, signal }) {
  const below = h("div");
  let described;

  async function load() {
    const service = (await api.get("services")).services.find((each) => each.name === name);
    if (!service) throw new ApiError(404, { error: `no service is named '${name}'` });
    return service;
  }

  function render(service) {
    // Only another deployment can have other inputs. Until then, what was typed stays.
    const deployment = `${service.version} ${service.status}`;
    if (deployment !== described) {
      described = deployment;
      fill(below, service.status === "ready" && usage(service, top.refresh));
    }
    return summary(service);
  }

  const top = live({ signal, load, render, pause: () => 2000 });
  return h("div.stack", top.node, below);
}
