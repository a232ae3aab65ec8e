// Talks to the server. A path without a leading slash is under /api/v1.

import { withQuery } from "./router.js";
import { fitsHeader, token } from "./token.js";

/** Fires `unauthorized`, `unreachable` and `reachable`, which concern more than one caller. */
export const events = new EventTarget();

// Without a limit, a server that hangs would leave a live page looking well.
const PATIENCE_MS = 20_000;

/** Has the keys of the server's error, such as `field`. The status is 0 if nothing answered. */
export class ApiError extends Error {
  constructor(status, { error, ...details }) {
    super(error ?? `The server answered with status ${status}.`);
    Object.assign(this, details, { status });
  }
}

// Relative to the page, so that a proxy may serve the console under a prefix.
export const urlOf = (path) =>
  new URL(path.startsWith("/") ? `.${path}` : `api/v1/${path}`, document.baseURI);

function unreachable() {
  events.dispatchEvent(new Event("unreachable"));
  return new ApiError(0, { error: "The server does not answer. Check that it is running." });
}

async function reach(path, options) {
  const response = await fetch(urlOf(path), { cache: "no-store", ...options }).catch(() => {
    throw unreachable();
  });
  events.dispatchEvent(new Event("reachable"));
  return response;
}

async function checked(response) {
  if (response.ok) return response;
  if (response.status === 401) events.dispatchEvent(new Event("unauthorized"));
  throw new ApiError(response.status, await response.json().catch(() => ({})));
}

const bearer = (value = token.get()) => ({ Authorization: `Bearer ${value}` });

async function send(method, path, body, signal) {
  const headers = { ...bearer(), ...(body && { "Content-Type": "application/json" }) };
  return checked(await reach(path, { method, headers, signal, body: JSON.stringify(body) }));
}

const json = async (pending) => (await pending).json();

export const api = {
  get: (path, query = {}) =>
    json(send("GET", withQuery(path, query), undefined, AbortSignal.timeout(PATIENCE_MS))),
  post: (path, body) => json(send("POST", path, body)),
  put: (path, body) => json(send("PUT", path, body)),
  delete: (path) => send("DELETE", path),

  /** Gives the response itself, and waits as long as it takes. */
  open: (path, query = {}) => send("GET", withQuery(path, query)),

  async accepts(candidate) {
    if (!fitsHeader(candidate)) return false;
    const response = await reach("tags", { headers: bearer(candidate) });
    return response.status !== 401 && (await checked(response)).ok;
  },

  /** Posts a FormData. This is not `fetch`, which cannot tell how much it has sent. */
  async upload(path, data, { progress, signal }) {
    const request = new XMLHttpRequest();
    request.open("POST", urlOf(path));
    request.setRequestHeader("Authorization", bearer().Authorization);
    request.upload.onprogress = ({ loaded, total }) => progress(loaded / total);
    signal.addEventListener("abort", () => request.abort());
    await new Promise((resolve, reject) => {
      request.onload = resolve;
      request.onerror = () => reject(unreachable());
      request.onabort = () => reject(signal.reason);
      request.send(data);
    });
    return json(checked(new Response(request.response, { status: request.status })));
  },
};
