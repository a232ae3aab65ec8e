// Addresses are of the form `#/tasks/ID?key=value`.

/** A template tag that escapes what is put into it: path`tasks/${id}/stop`. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** Appends the parameters that have a value. */
export function withQuery(base, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return query.size ? `${base}?${query}` : base;
}

/** Finds the first of `routes` that fits. In a pattern, `:name` takes any part. */
export function match(routes, hash) {
  const [route, search] = hash.slice(2).split(/\?(.*)/);
  const parts = route.split("/").map(unescapePart);
  for (const [pattern, page] of Object.entries(routes)) {
    const wanted = pattern.split("/");
    const fits = (part, i) => (part.startsWith(":") ? parts[i] : part === parts[i]);
    if (wanted.length !== parts.length || !wanted.every(fits)) continue;
    const context = { query: Object.fromEntries(new URLSearchParams(search)) };
    wanted.forEach((part, i) => part.startsWith(":") && (context[part.slice(1)] = parts[i]));
    return { page, section: parts[0], context };
  }
  return {};
}

function unescapePart(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function go(address) {
  location.hash = address;
}

/** Puts a page's filters in the address, for reloads and links, without drawing the page anew. */
export function remember(parameters) {
  history.replaceState(null, "", withQuery(location.hash.split("?")[0], parameters));
}
