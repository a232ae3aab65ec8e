// Work that repeats or waits.

/**
 * Calls `load` now, and again `pause(data)` milliseconds after each answer, until `signal` fires.
 * Gives a function that loads at once. Only the newest request counts, so an answer that comes late
 * cannot undo a newer one. A hidden tab asks for nothing after the first time.
 */
export function poll({ signal, load, show, fail, pause = () => 5000 }) {
  let newest = 0;
  let timer;

  async function refresh() {
    clearTimeout(timer);
    if (signal.aborted) return;
    const turn = ++newest;
    const [{ status, value, reason }] = await Promise.allSettled([load()]);
    if (signal.aborted || turn !== newest) return;
    const loaded = status === "fulfilled";
    timer = setTimeout(refreshIfSeen, loaded ? pause(value) : 3000);
    if (loaded) show(value);
    else fail(reason);
  }

  const refreshIfSeen = () => document.hidden || refresh();
  document.addEventListener("visibilitychange", refreshIfSeen, { signal });
  refresh();
  return refresh;
}

/** Gives a function that calls `action` once it has itself been left alone for a moment. */
export function debounced(action, milliseconds = 250) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}
