// What surrounds every page: navigation, and a banner while the server is out of reach.

import { api, events } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { icon } from "./ui/icons.js";

const SECTIONS = {
  tasks: "Tasks",
  models: "Models",
  optimized: "Optimized models",
  datasets: "Datasets",
  services: "Services",
};

function outageBanner() {
  const banner = h("div.outage", { role: "alert", hidden: true }, icon("alert"),
    "The server does not answer, so this page may be out of date. Trying again…");
  // Pages that do not poll would otherwise never see the server return.
  let probe;
  events.addEventListener("unreachable", () => {
    banner.hidden = false;
    clearTimeout(probe);
    probe = setTimeout(() => api.get("health").catch(() => {}), 3000);
  });
  events.addEventListener("reachable", () => (banner.hidden = true));
  return banner;
}

export function shell({ signOut }) {
  const main = h("main", { tabindex: -1 });
  const links = Object.entries(SECTIONS).map(([name, label]) =>
    h("a", { href: `#/${name}` }, label));
  const node = h("div",
    h("header.bar",
      h("div.bar-content",
        h("a.brand", { href: "#/tasks" },
          h("img", { src: "console/icon.svg", alt: "" }), "Burnish"),
        h("nav", { "aria-label": "Sections" }, links),
        h("button.button.quiet", { type: "button", onclick: () => signOut() }, "Sign out"))),
    outageBanner(),
    main);

  function show(section, page) {
    for (const link of links) link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
    main.replaceChildren(page);
    // No page loads, so the keyboard and screen readers have to be led to the new one.
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  return { node, show };
}
