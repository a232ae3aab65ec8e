import { h, uniqueId } from "../lib/dom.js";

/** `panels` maps titles to content. Hidden panels stay in the page, and so keep their state. */
export function tabs(name, panels, first = Object.keys(panels)[0]) {
  const titles = Object.keys(panels);
  const items = titles.map((title, index) => {
    const [id, panelId] = [uniqueId(), uniqueId()];
    const onclick = () => choose(index);
    return {
      tab: h("button", { type: "button", role: "tab", id, "aria-controls": panelId, onclick },
        title),
      panel: h("div", { role: "tabpanel", id: panelId, "aria-labelledby": id }, panels[title]),
    };
  });
  let chosen;

  function choose(index) {
    chosen = index;
    items.forEach(({ tab, panel }, i) => {
      tab.ariaSelected = i === index;
      tab.tabIndex = i === index ? 0 : -1;
      panel.hidden = i !== index;
    });
  }

  function onkeydown(event) {
    const index = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: -1 }[event.key];
    if (index === undefined) return;
    event.preventDefault();
    choose((index + items.length) % items.length);
    items[chosen].tab.focus();
  }

  choose(titles.indexOf(first));
  return h("div.stack",
    h("div", { role: "tablist", "aria-label": name, onkeydown }, items.map(({ tab }) => tab)),
    items.map(({ panel }) => panel));
}
