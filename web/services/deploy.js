import { api } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { go, path } from "../lib/router.js";
import { sentence } from "../lib/words.js";
import { newTaskAddress } from "../tasks/form/address.js";
import { KEEP_OPEN, openDialog } from "../ui/dialog.js";
import { field, textInput } from "../ui/field.js";
import { callout } from "../ui/states.js";

/** The nearest thing to `name` that a service may be called. */
const serviceName = (name) =>
  name.replace(/[^\w.-]+/g, "-").replace(/^[._-]+|-+$/g, "").slice(0, 64);

export async function openDeploy(saved) {
  const { services } = await api.get("services");
  const name = textInput({ value: serviceName(saved.name), required: true, oninput: showSwap });
  const threads = h("input", { type: "number", min: 0, max: 256, placeholder: "As tuned" });
  const notice = h("div", { role: "status" });

  function showSwap() {
    const old = services.find((service) => service.name === name.value.trim());
    fill(notice, old && callout("info",
      `This replaces ${old.model_name} in the service of that name, without dropping a request.`));
  }

  function offerReoptimizing({ message, reoptimize }) {
    const href = newTaskAddress(reoptimize);
    fill(notice, callout("warning",
      h("p", sentence(message)),
      h("a.button.small", { href }, "Re-optimize for this machine")));
    return KEEP_OPEN;
  }

  async function submit() {
    try {
      const service = await api.post("services",
        { name: name.value.trim(), optimized_model: saved.id, threads: Number(threads.value) });
      go(path`#/services/${service.name}`);
    } catch (error) {
      if (!error.reoptimize) throw error;
      return offerReoptimizing(error);
    }
  }

  showSwap();
  openDialog({
    title: `Deploy ${saved.name}`,
    content: [
      h("p.muted", `It runs on this server, which must be of type ${saved.instance_type}.`),
      field({
        name: "name",
        label: "Service name",
        control: name,
        missing: "Give the service a name.",
        hint: "Part of its address. Letters, digits, dots, dashes and underscores.",
      }),
      field({ name: "threads", label: "Threads for a request", optional: true, control: threads }),
      notice,
    ],
    confirm: "Deploy",
    submit,
  });
}
