// The bearer token. It is in localStorage so that a link opened in a new tab works.

const KEY = "burnish-token";

export const token = {
  get: () => localStorage.getItem(KEY),
  keep: (value) => localStorage.setItem(KEY, value),
  forget: () => localStorage.removeItem(KEY),

  /** Signs in from `/#token=...`, and leaves no trace of it in the address bar. */
  takeFromAddress() {
    if (!location.hash.startsWith("#token=")) return;
    // A plus is part of the token, where a query would read it as a space.
    const value = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
    history.replaceState(null, "", "#/tasks");
    if (fitsHeader(value)) token.keep(value);
  },
};

export const fitsHeader = (value) => /^[ -~]+$/.test(value);
