// Line icons on a grid of 16.

const PATHS = {
  alert: "M8 2 1.5 13.5h13zM8 6.5v3M8 11.5v.01",
  check: "m3 8.5 3.5 3.5L13 4.5",
  close: "m4 4 8 8M12 4l-8 8",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  dataset: "M2 3h12v10H2zM2 6.5h12M2 9.75h12M6 3v10",
  download: "M8 2v8M4.5 7 8 10.5 11.5 7M2.5 13.5h11",
  info: "M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13M8 7.5V11M8 5v.01",
  left: "M10 3.5 5.5 8l4.5 4.5",
  model: "m8 1.5 5.5 3v7l-5.5 3-5.5-3v-7zM2.5 4.5l5.5 3 5.5-3M8 7.5v7",
  plus: "M8 3v10M3 8h10",
  right: "m6 3.5 4.5 4.5L6 12.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.5 10.5 14 14",
  service: "M2 2.5h12V7H2zM2 9h12v4.5H2zM4.5 4.75v.01M4.5 11.25v.01",
  tag: "M2 2h5.5L14 8.5 8.5 14 2 7.5zM5 5v.01",
  task: "M9 1.5 3 9h4.5L7 14.5 13 7H8.5z",
  trash: "M2.5 4h11M6 4V2h4v2M4 4l.5 10h7L12 4M6.75 6.5v5M9.25 6.5v5",
  upload: "M8 10.5v-8M4.5 5.5 8 2l3.5 3.5M2.5 13.5h11",
};

export function icon(name) {
  const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = create("svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  svg.classList.add("icon");
  svg.appendChild(create("path")).setAttribute("d", PATHS[name]);
  return svg;
}
