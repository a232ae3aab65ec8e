import { api } from "../lib/api.js";
import { fill, h, uniqueId } from "../lib/dom.js";
import { withQuery } from "../lib/router.js";
import { iconButton } from "../ui/button.js";
import { field, textInput } from "../ui/field.js";

/** Each tag leads to the tasks that have it. */
export const tagLinks = (tags) => tags.map((tag) =>
  h("a.tag", { href: withQuery("#/tasks", { tag }), title: tag }, h("span", tag)));

export function tagsField(initial = []) {
  const tags = new Set(initial);
  const chips = h("span.chips");
  const known = h("datalist", { id: uniqueId() });
  const input = textInput({ list: known.id, onkeydown });
  const typed = () => input.value.split(",").map((tag) => tag.trim()).filter(Boolean);

  function draw() {
    fill(chips, [...tags].map((tag) =>
      h("span.tag", h("span", tag), iconButton("close", `Remove ${tag}`, () => remove(tag)))));
  }

  function remove(tag) {
    tags.delete(tag);
    draw();
    input.focus();
  }

  function onkeydown(event) {
    if (event.isComposing) return;
    if (event.key === "Backspace" && !input.value) remove([...tags].at(-1));
    if (event.key === "," || (event.key === "Enter" && input.value)) {
      event.preventDefault();
      for (const tag of typed()) tags.add(tag);
      input.value = "";
      draw();
    }
  }

  draw();
  // Suggestions are a convenience, so their failure is not worth a message.
  api.get("tags").then((all) => fill(known, all.tags.map((tag) => h("option", tag))), () => {});
  return {
    node: field({
      name: "tags",
      label: "Tags",
      optional: true,
      control: h("div.tags-input", chips, input, known),
      hint: "Enter or a comma ends a tag.",
    }),
    // What is still being typed counts, since few people press Enter after the last tag.
    read: () => ({ tags: [...new Set([...tags, ...typed()])] }),
  };
}
